//! A list of globs, any of which may match.
//!
//! Without guards, a search reads each byte of the subject once. With them, it tries each guard at most
//! once at each place, so the time is polynomial whatever the globs are.

use std::collections::{BTreeMap, BTreeSet};

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::util::pool::Pool;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind, PatternID};

use super::nfa::{self, MAIN};
use super::subject::ANY_NAME;
use super::syntax::Pattern;

/// A lazy DFA fails only if it is configured to give up, or to quit on some byte.
const NEVER: &str = "the automaton has no reason to give up";

pub struct Set {
    dfa: DFA,
    caches: Pool<Option<Cache>>,
}

impl Set {
    /// `None` if there are no patterns.
    pub fn new(patterns: Vec<Pattern>) -> Result<Option<Self>, String> {
        if patterns.is_empty() {
            return Ok(None);
        }
        let nfa = nfa::compile(patterns).map_err(|error| error.to_string())?;
        let config = DFA::config().match_kind(MatchKind::All).starts_for_each_pattern(true);
        let dfa = DFA::builder()
            .configure(config.skip_cache_capacity_check(true))
            .build_from_nfa(nfa)
            .map_err(|error| error.to_string())?;
        Ok(Some(Self { dfa, caches: Pool::new(|| None) }))
    }

    pub fn matches(&self, subject: &[u8]) -> bool {
        self.search(subject, false, |search| search.run((MAIN, 0), false))
    }

    /// Whether a subject that begins with `prefix` could match.
    pub fn may_match_after(&self, prefix: &[u8]) -> bool {
        self.search(prefix, true, |search| search.run((MAIN, 0), true))
    }

    /// Whether a subject that ends in `ANY_NAME` matches whatever that name is. What a guard would say of
    /// the name is not known, so the globs with guards are passed over.
    pub fn always_matches(&self, subject: &[u8]) -> bool {
        self.search(subject, false, |search| search.scan((MAIN, 0), false, &mut Vec::new()))
    }

    pub fn memory_usage(&self) -> usize {
        self.dfa.get_nfa().memory_usage()
    }

    fn search(&self, text: &[u8], is_prefix: bool, ask: impl Fn(&mut Search) -> bool) -> bool {
        let mut cache = self.caches.get();
        let cache = cache.get_or_insert_with(|| self.dfa.create_cache());
        ask(&mut Search { dfa: &self.dfa, cache, text, is_prefix, verdicts: BTreeMap::new() })
    }
}

/// An entry of the automaton, and an offset in the text.
type Start = (PatternID, usize);

struct Search<'a> {
    dfa: &'a DFA,
    cache: &'a mut Cache,
    text: &'a [u8],
    is_prefix: bool,
    /// Whether each guard that has been tried lets the search pass.
    verdicts: BTreeMap<Start, bool>,
}

impl Search<'_> {
    /// Whether there is a match from `start`. `if_undecided` is the answer if that depends on what
    /// follows a prefix.
    fn run(&mut self, start: Start, if_undecided: bool) -> bool {
        let (mut guards, mut tried) = (Vec::new(), BTreeSet::new());
        let mut is_match = self.scan(start, if_undecided, &mut guards);
        while !is_match && let Some(guard) = guards.pop() {
            is_match = tried.insert(guard)
                && self.passes(guard, if_undecided)
                && self.scan(guard, if_undecided, &mut guards);
        }
        is_match
    }

    fn passes(&mut self, guard @ (id, at): Start, if_undecided: bool) -> bool {
        let known = self.verdicts.get(&guard).copied();
        let passes = known.unwrap_or_else(|| !self.run((nfa::pattern_of(id), at), !if_undecided));
        self.verdicts.insert(guard, passes);
        passes
    }

    /// Whether there is a match from `start` that meets no guard. The guards that are met join `guards`.
    fn scan(&mut self, (entry, start): Start, if_undecided: bool, guards: &mut Vec<Start>) -> bool {
        let config = start::Config::new().anchored(Anchored::Pattern(entry));
        let mut state = self.dfa.start_state(self.cache, &config).expect(NEVER);
        for (at, &byte) in self.text.iter().enumerate().skip(start) {
            // A match shows in the state one byte after its end.
            state = self.dfa.next_state(self.cache, state, byte).expect(NEVER);
            if state.is_tagged() {
                // A `*` reads bytes, and must not stop inside a character.
                let is_boundary = !(0x80..0xc0).contains(&byte);
                if state.is_dead() {
                    return false;
                } else if is_boundary && self.accepts(state, at, guards) {
                    return true;
                }
            }
        }
        state = if self.is_prefix {
            self.dfa.next_state(self.cache, state, ANY_NAME).expect(NEVER)
        } else {
            self.dfa.next_eoi_state(self.cache, state).expect(NEVER)
        };
        (self.is_prefix && if_undecided) || self.accepts(state, self.text.len(), guards)
    }

    fn accepts(&self, state: LazyStateID, at: usize, guards: &mut Vec<Start>) -> bool {
        let count = if state.is_match() { self.dfa.match_len(self.cache, state) } else { 0 };
        (0..count).map(|index| self.dfa.match_pattern(self.cache, state, index)).any(|id| {
            guards.extend((id != MAIN).then_some((id, at)));
            id == MAIN
        })
    }
}
