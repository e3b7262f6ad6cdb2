//! A list of globs, any of which may match.

use std::slice;

use super::automaton::Automaton;
use super::syntax::Pattern;

#[derive(Default)]
pub struct Set {
    /// Every pattern that has no `!(…)`.
    regular: Option<Automaton>,
    guarded: Vec<Guarded>,
}

/// A pattern with `!(…)`, which needs a look ahead that a single automaton cannot do.
struct Guarded {
    /// The pattern without its guards, which matches more.
    outline: Automaton,
    parts: Vec<Automaton>,
    guards: Vec<Automaton>,
}

impl Set {
    pub fn new(patterns: Vec<Pattern>) -> Result<Self, String> {
        let (regular, guarded): (Vec<_>, _) =
            patterns.into_iter().partition(|pattern| pattern.guards.is_empty());
        let regular: Vec<_> = regular.into_iter().flat_map(|pattern| pattern.parts).collect();
        let each = |texts: &[String]| -> Result<Vec<_>, _> {
            texts.iter().map(|text| Automaton::new(slice::from_ref(text))).collect()
        };
        let compile = |Pattern { parts, guards }| {
            Ok(Guarded {
                outline: Automaton::new(&[parts.concat()])?,
                parts: each(&parts)?,
                guards: each(&guards)?,
            })
        };
        Ok(Self {
            regular: (!regular.is_empty()).then(|| Automaton::new(&regular)).transpose()?,
            guarded: guarded.into_iter().map(compile).collect::<Result<_, String>>()?,
        })
    }

    pub fn matches(&self, subject: &str) -> bool {
        self.regular.as_ref().is_some_and(|regular| regular.matches_a_prefix_of(subject))
            || self.guarded.iter().any(|guarded| guarded.matches(subject))
    }

    /// Whether a path that begins with `prefix` could match.
    pub fn may_match_after(&self, prefix: &str) -> bool {
        self.regular.as_ref().is_some_and(|regular| regular.scan(prefix, |_| {}))
            || self.guarded.iter().any(|guarded| guarded.follow(prefix).may_go_on)
    }
}

struct Reach {
    is_match: bool,
    may_go_on: bool,
}

impl Guarded {
    fn matches(&self, subject: &str) -> bool {
        self.outline.matches_a_prefix_of(subject) && self.follow(subject).is_match
    }

    /// Follows every position at which a part can end, so the time is polynomial whatever the pattern.
    fn follow(&self, subject: &str) -> Reach {
        let (mut positions, mut may_go_on) = (vec![0], false);
        for (index, part) in self.parts.iter().enumerate() {
            let mut ends = Vec::new();
            for start in positions {
                may_go_on |= part.scan(&subject[start..], |length| ends.push(start + length));
            }
            ends.sort_unstable();
            ends.dedup();
            if let Some(guard) = self.guards.get(index) {
                ends.retain(|&end| !guard.matches_a_prefix_of(&subject[end..]));
            }
            positions = ends;
        }
        Reach { is_match: !positions.is_empty(), may_go_on }
    }
}
