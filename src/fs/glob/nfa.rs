//! Compiles a list of patterns into one automaton over bytes.
//!
//! Patterns that begin alike share those states, so the thousands of choices of `**/{1..9999}.js` cost a
//! search no more than one does.
//!
//! A finite automaton cannot look ahead, so it is cut at each guard, and has several entries. `MAIN` is
//! where a search begins, and what it reports for a match. On reaching a guard it reports that guard's own
//! ID, which is also the entry for what follows the guard. The next ID is the entry for the guard's pattern.

use regex_automata::PatternID;
use regex_automata::nfa::thompson::{BuildError, Builder, NFA, Transition};
use regex_automata::util::look::Look;
use regex_automata::util::primitives::StateID;
use regex_syntax::utf8::Utf8Sequences;

use super::subject::{ANY_NAME, DIRECTORY_MARK, LINK_MARK};
use super::syntax::{Node, Pattern};

pub const MAIN: PatternID = PatternID::ZERO;

const MAX_SIZE: usize = 128 << 20;

type Built<T = StateID> = Result<T, Box<BuildError>>;

pub fn pattern_of(guard: PatternID) -> PatternID {
    PatternID::must(guard.one_more())
}

pub fn compile(mut patterns: Vec<Pattern>) -> Built<NFA> {
    let mut builder = Builder::new();
    builder.set_size_limit(Some(MAX_SIZE))?;
    builder.start_pattern()?;
    let (start, accept) = (builder.add_union(Vec::new())?, builder.add_match()?);
    builder.finish_pattern(start)?;
    let mut compiler = Compiler { builder, accept };

    patterns.sort_unstable();
    // The state before the previous pattern, and after each of its nodes.
    let (mut states, mut previous) = (vec![start], Vec::new());
    for pattern in patterns {
        let shared = pattern.iter().zip(&previous).take_while(|(a, b)| a == b).count();
        states.truncate(shared + 1);
        for (index, node) in pattern.iter().enumerate().skip(shared) {
            states.push(compiler.node(states[index], node)?);
        }
        compiler.builder.patch(states[pattern.len()], accept)?;
        previous = pattern;
    }
    Ok(compiler.builder.build(start, start)?)
}

/// Each method adds a way on from the state `from`, and returns the state that it leads to. Both are
/// unions, which can be given more ways on.
struct Compiler {
    builder: Builder,
    accept: StateID,
}

impl Compiler {
    fn state(&mut self) -> Built {
        Ok(self.builder.add_union(Vec::new())?)
    }

    /// A new state that each of `sources` leads to without reading.
    fn join(&mut self, sources: &[StateID]) -> Built {
        let to = self.state()?;
        sources.iter().try_for_each(|&from| self.builder.patch(from, to).map_err(Box::new))?;
        Ok(to)
    }

    fn range(&mut self, from: StateID, start: u8, end: u8) -> Built {
        let next = self.state()?;
        let step = self.builder.add_range(Transition { start, end, next })?;
        self.builder.patch(from, step)?;
        Ok(next)
    }

    fn byte(&mut self, from: StateID, byte: u8) -> Built {
        self.range(from, byte, byte)
    }

    /// Any number of bytes from `ranges`.
    fn run(&mut self, from: StateID, ranges: &[(u8, u8)]) -> Built {
        let next = self.join(&[from])?;
        let transitions = ranges.iter().map(|&(start, end)| Transition { start, end, next });
        let step = self.builder.add_sparse(transitions.collect())?;
        self.builder.patch(next, step)?;
        Ok(next)
    }

    fn pattern(&mut self, from: StateID, pattern: &[Node]) -> Built {
        pattern.iter().try_fold(from, |from, node| self.node(from, node))
    }

    fn node(&mut self, from: StateID, node: &Node) -> Built {
        let ends = match node {
            Node::Char(character) => {
                let mut buffer = [0; 4];
                let mut bytes = character.encode_utf8(&mut buffer).bytes();
                return bytes.try_fold(from, |from, byte| self.byte(from, byte));
            }
            Node::Star => return self.run(from, &[(1, b'/' - 1), (b'/' + 1, ANY_NAME)]),
            Node::Globstar => return self.run(from, &[(1, ANY_NAME)]),
            Node::Guard(pattern) => return self.guard(from, pattern),
            Node::Class(ranges) => ranges
                .iter()
                .flat_map(|&(low, high)| Utf8Sequences::new(low, high))
                .map(|bytes| {
                    bytes
                        .into_iter()
                        .try_fold(from, |from, byte| self.range(from, byte.start, byte.end))
                })
                .collect::<Built<_>>()?,
            Node::Directories => {
                vec![from, self.pattern(from, &[Node::Globstar, Node::Char('/')])?]
            }
            Node::Below => vec![from, self.pattern(from, &[Node::Char('/'), Node::Globstar])?],
            Node::Link => vec![from, self.byte(from, LINK_MARK)?],
            Node::Choice(choices) => {
                choices.iter().map(|choice| self.pattern(from, choice)).collect::<Built<_>>()?
            }
            Node::Repeat(pattern) => {
                let again = self.join(&[from])?;
                let end = self.pattern(again, pattern)?;
                self.builder.patch(end, again)?;
                vec![end]
            }
            Node::End => {
                let (marked, to) = (self.byte(from, DIRECTORY_MARK)?, self.state()?);
                let end = self.builder.add_look(to, Look::End)?;
                self.builder.patch(from, end)?;
                self.builder.patch(marked, end)?;
                return Ok(to);
            }
        };
        self.join(&ends)
    }

    fn guard(&mut self, from: StateID, pattern: &[Node]) -> Built {
        let (after, inside) = (self.state()?, self.state()?);
        self.builder.start_pattern()?;
        let reached = self.builder.add_match()?;
        self.builder.finish_pattern(after)?;
        self.builder.start_pattern()?;
        self.builder.finish_pattern(inside)?;
        self.builder.patch(from, reached)?;
        let end = self.pattern(inside, pattern)?;
        self.builder.patch(end, self.accept)?;
        Ok(after)
    }
}
