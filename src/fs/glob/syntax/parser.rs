//! Wildcards and groups.

use super::{Node, Pattern, SLASH, class, literal};
use crate::fs::glob::{MAX_NESTING, Parsed, TOO_DEEP};

/// What opens a group: the extglobs, and the groups of a regular expression.
const OPENERS: [&str; 9] = ["(?:", "(?=", "(?!", "(", "@(", "?(", "*(", "+(", "!("];

#[derive(Clone)]
struct Parser<'a> {
    rest: &'a str,
    /// How many groups are open.
    depth: usize,
    is_for_directories: bool,
    /// After one `[` that is not closed, looking for the end of each later one would take quadratic time.
    may_have_class: bool,
}

pub fn parse(glob: &str, is_for_directories: bool) -> Parsed<Pattern> {
    let mut parser = Parser { rest: glob, depth: 0, is_for_directories, may_have_class: true };
    let mut choices = parser.choices()?;
    Ok(if choices.len() == 1 { choices.remove(0) } else { vec![Node::Choice(choices)] })
}

fn optional(node: Node) -> Node {
    Node::Choice(vec![vec![node], Vec::new()])
}

impl Parser<'_> {
    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn is_at_end_of_choice(&self) -> bool {
        self.rest.is_empty()
            || self.rest.starts_with('|')
            || (self.depth > 0 && self.rest.starts_with(')'))
    }

    /// Reads `a|b`, up to the end of the glob or of the group.
    fn choices(&mut self) -> Parsed<Vec<Pattern>> {
        let mut choices = Vec::new();
        while choices.is_empty() || self.skip("|") {
            let mut pattern = Vec::new();
            while !self.is_at_end_of_choice() {
                self.item(&mut pattern)?;
            }
            choices.push(pattern);
        }
        Ok(choices)
    }

    fn item(&mut self, pattern: &mut Pattern) -> Parsed<()> {
        if let Some(opener) = OPENERS.into_iter().find(|opener| self.skip(opener)) {
            self.group(opener, pattern)?;
        } else if self.skip("*") {
            self.stars(pattern);
        } else if self.skip("?") {
            pattern.push(class::any());
        } else if let Some(class) = self.class() {
            pattern.push(self.repeated(class));
        } else {
            pattern.extend(literal(self.text()));
        }
        Ok(())
    }

    fn class(&mut self) -> Option<Node> {
        let is_bracket = self.may_have_class && self.rest.starts_with('[');
        let found = if is_bracket { class::bracket(self.rest) } else { class::escape(self.rest) };
        self.may_have_class &= !is_bracket || found.is_some();
        let (class, rest) = found?;
        self.rest = rest;
        Some(class)
    }

    /// Reads what is in quotes, or one character, which may be escaped.
    fn text(&mut self) -> &str {
        let quoted = self.rest.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let rest = self.rest.strip_prefix('\\').filter(|rest| !rest.is_empty());
        let rest = rest.unwrap_or(self.rest);
        let text;
        (text, self.rest) =
            quoted.unwrap_or(rest.split_at(rest.chars().next().map_or(0, char::len_utf8)));
        text
    }

    /// As in a regular expression, a `+` repeats the class or group before it.
    fn repeated(&mut self, node: Node) -> Node {
        if !self.rest.starts_with("+(") && self.skip("+") { Node::Repeat(vec![node]) } else { node }
    }

    /// Reads on from a `*`. Only a `**` that is a whole name crosses directories.
    fn stars(&mut self, pattern: &mut Pattern) {
        let mut count = 1;
        while !self.rest.starts_with("*(") && self.skip("*") {
            count += 1;
        }
        let starts_name = matches!(pattern.last(), None | Some(&SLASH | Node::Directories));
        if count != 2 || !starts_name || !(self.is_at_end_of_choice() || self.rest.starts_with('/'))
        {
            return pattern.push(Node::Star);
        }
        pattern.pop_if(|last| *last == Node::Directories);
        let node = match pattern[..] {
            _ if self.skip("/") => Node::Directories,
            // `a/**` also matches `a`. `*/**` does not, or it would match every file at the top.
            [.., Node::Star, SLASH] if !self.is_for_directories => Node::Globstar,
            _ => pattern.pop().map_or(Node::Globstar, |_slash| Node::Below),
        };
        pattern.push(node);
    }

    /// Reads on from `opener`.
    fn group(&mut self, opener: &str, pattern: &mut Pattern) -> Parsed<()> {
        if self.depth == MAX_NESTING {
            return Err(TOO_DEEP);
        }
        let start = self.rest;
        self.depth += 1;
        let choices = self.choices()?;
        self.depth -= 1;
        let inner = &start[..start.len() - self.rest.len()];
        if !self.skip(")") {
            pattern.extend(opener.chars().map(|character| match character {
                '*' => Node::Star,
                '?' => class::any(),
                _ => Node::Char(character),
            }));
            pattern.extend(choices.join(&Node::Char('|')));
            return Ok(());
        }
        let choice = Node::Choice(choices);
        let group = match opener {
            "?(" => optional(choice),
            "*(" => optional(Node::Repeat(vec![choice])),
            "+(" => Node::Repeat(vec![choice]),
            "!(" => self.negation(choice, inner)?,
            "(?!" => Node::Guard(vec![choice]),
            "(?=" => Node::Guard(vec![Node::Guard(vec![choice])]),
            _ => choice,
        };
        let is_optional = !self.rest.starts_with("?(") && self.skip("?");
        pattern.push(if is_optional { optional(group) } else { self.repeated(group) });
        Ok(())
    }

    /// `!(a)` is any text at a place where `a` does not match. At the end of a name, `a` must match all
    /// that is left of the name. Before a last extension, as in `!(*.d).ts`, it must be followed by that.
    fn negation(&self, choice: Node, inner: &str) -> Parsed<Node> {
        let (mut guard, mut text) = (vec![choice], Node::Star);
        let is_extension = |rest: &str| !rest.is_empty() && !rest.contains(['.', '/', '\\']);
        if inner.contains('/') {
            guard.push(Node::End);
            text = Node::Globstar;
        } else if self.rest.trim_start_matches(')').chars().next().is_none_or(|next| next == '/') {
            guard.push(Node::Choice(vec![vec![SLASH], vec![Node::End]]));
        } else if self.rest.strip_prefix('.').is_some_and(is_extension) && inner.contains('*') {
            guard.push(Node::Choice(self.clone().choices()?));
        }
        Ok(Node::Choice(vec![vec![Node::Guard(guard), text]]))
    }
}
