//! Regular expressions, anchored at the start, in a form that can also say whether a text could still match.

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson;
use regex_automata::util::pool::Pool;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};

const MAX_SIZE: usize = 32 << 20;

pub struct Automaton {
    dfa: DFA,
    caches: Pool<Option<Cache>>,
}

impl Automaton {
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        let dfa = DFA::builder()
            .configure(DFA::config().match_kind(MatchKind::All).skip_cache_capacity_check(true))
            .thompson(thompson::Config::new().nfa_size_limit(Some(MAX_SIZE)))
            .build_many(patterns)
            .map_err(|error| error.to_string())?;
        Ok(Self { dfa, caches: Pool::new(|| None) })
    }

    pub fn matches_a_prefix_of(&self, text: &str) -> bool {
        let mut is_match = false;
        self.scan(text, |_| is_match = true);
        is_match
    }

    /// Calls `on_match` with the length of each prefix of `text` that matches. Returns whether a longer
    /// text could match.
    pub fn scan(&self, text: &str, mut on_match: impl FnMut(usize)) -> bool {
        // A lazy DFA fails only if it is configured to give up, or to quit on some byte.
        const NEVER: &str = "the automaton has no reason to give up";
        let mut cache = self.caches.get();
        let cache = cache.get_or_insert_with(|| self.dfa.create_cache());
        let config = start::Config::new().anchored(Anchored::Yes);
        let mut state = self.dfa.start_state(cache, &config).expect(NEVER);
        for (length, byte) in text.bytes().enumerate() {
            // A match shows in the state one byte after its end.
            state = self.dfa.next_state(cache, state, byte).expect(NEVER);
            if state.is_dead() {
                return false;
            } else if state.is_match() {
                on_match(length);
            }
        }
        if self.dfa.next_eoi_state(cache, state).expect(NEVER).is_match() {
            on_match(text.len());
        }
        true
    }
}
