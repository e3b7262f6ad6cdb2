//! Decides, from `include` and `exclude`, which entries are yielded and which directories are entered.

use super::braces::Choices;
use super::set::Set;
use super::subject::{ANY_NAME, DIRECTORY_MARK, Subject, without_link_marks};
use super::syntax;

/// picomatch has the same limit.
const MAX_GLOB_BYTES: usize = 64 << 10;

pub struct Filter {
    /// `None` includes everything.
    include: Option<List>,
    exclude: List,
}

struct List {
    globs: Option<Set>,
    /// The globs that begin with `!`.
    exceptions: Option<Set>,
}

#[derive(Clone, Copy)]
pub struct Selection {
    pub is_yielded: bool,
    pub is_entered: bool,
    /// An excluded directory is entered only for the exceptions to `exclude` that it may hold.
    pub is_excluded: bool,
}

impl Selection {
    pub const ALL: Self = Self { is_yielded: true, is_entered: true, is_excluded: false };
    pub const NONE: Self = Self { is_yielded: false, is_entered: false, is_excluded: false };

    pub fn matters(self) -> bool {
        self.is_yielded || self.is_entered
    }
}

impl Filter {
    /// `None` if there is nothing to filter by. The error names the option, the glob and its fault.
    pub fn new(include: Option<&[String]>, exclude: &[String]) -> Result<Option<Self>, String> {
        if include.is_none() && exclude.is_empty() {
            return Ok(None);
        }
        let include = include.map(|globs| List::new("include", globs)).transpose()?;
        Ok(Some(Self { include, exclude: List::new("exclude", exclude)? }))
    }

    pub fn excludes_root(&self) -> bool {
        self.exclude.is_everything_else()
    }

    /// Whether `include` spells out the whole path of the link that `subject` has marked.
    pub fn spells_out(&self, subject: &mut Subject) -> bool {
        let globs = self.include.as_ref().and_then(|list| list.globs.as_ref());
        globs.is_some_and(|globs| {
            subject.with_ending(&[DIRECTORY_MARK], |text| globs.matches(text))
                || subject.with_ending(b"/", |text| globs.may_match_after(text))
        })
    }

    pub fn select(
        &self,
        subject: &mut Subject,
        is_directory: bool,
        is_in_excluded: bool,
    ) -> Selection {
        let ending: &[u8] = if is_directory { &[DIRECTORY_MARK] } else { &[] };
        let mut selection = subject.with_ending(ending, |text| self.judge(text, is_in_excluded));
        selection.is_entered &= is_directory
            && subject.with_ending(&[b'/', ANY_NAME], |text| self.may_yield(text, selection));
        selection
    }

    pub fn memory_usage(&self) -> usize {
        let lists = self.include.iter().chain([&self.exclude]);
        lists
            .flat_map(|list| [&list.globs, &list.exceptions])
            .flatten()
            .map(Set::memory_usage)
            .sum()
    }

    /// What the entry's own subject decides. An exception to `include` takes all that is below it.
    fn judge(&self, subject: &[u8], is_in_excluded: bool) -> Selection {
        let matches = |set: &Option<Set>| ask_unmarked(set, Set::matches, subject);
        let is_excluded =
            (is_in_excluded || matches(&self.exclude.globs)) && !matches(&self.exclude.exceptions);
        let is_left_out = self.include.as_ref().is_some_and(|list| matches(&list.exceptions));
        let is_yielded = !is_excluded && !is_left_out && self.includes(Set::matches, subject);
        Selection { is_yielded, is_entered: !is_left_out, is_excluded }
    }

    /// Whether anything in a directory could be yielded. `any_entry` is the subject of its `ANY_NAME`.
    fn may_yield(&self, any_entry: &[u8], directory: Selection) -> bool {
        let prefix = &any_entry[..any_entry.len() - 1];
        let has_all = |set: &Option<Set>| ask_unmarked(set, Set::always_matches, any_entry);
        self.includes(Set::may_match_after, prefix)
            && !self.include.as_ref().is_some_and(|list| has_all(&list.exceptions))
            && (!(directory.is_excluded || has_all(&self.exclude.globs))
                || ask_unmarked(&self.exclude.exceptions, Set::may_match_after, prefix))
    }

    fn includes(&self, question: fn(&Set, &[u8]) -> bool, text: &[u8]) -> bool {
        self.include.as_ref().is_none_or(|list| {
            list.is_everything_else() || list.globs.as_ref().is_some_and(|set| question(set, text))
        })
    }
}

/// The globs that leave entries out, or spare them, hold through any link.
fn ask_unmarked(set: &Option<Set>, question: fn(&Set, &[u8]) -> bool, text: &[u8]) -> bool {
    set.as_ref().is_some_and(|set| question(set, &without_link_marks(text)))
}

impl List {
    fn new(option: &str, given: &[String]) -> Result<Self, String> {
        let (mut choices, mut globs, mut exceptions) = (Choices::default(), Vec::new(), Vec::new());
        for glob in given {
            let invalid = |fault| {
                format!("Expected `{option}` to be a glob, but received '{glob:.80}': {fault}")
            };
            if glob.len() > MAX_GLOB_BYTES {
                return Err(invalid("it is longer than 64 KiB"));
            }
            for choice in choices.expand(glob).map_err(invalid)? {
                match choice.strip_prefix('!').filter(|rest| !rest.starts_with('(')) {
                    Some(rest) => exceptions.extend(syntax::parse(rest).map_err(invalid)?),
                    None => globs.extend(syntax::parse(choice).map_err(invalid)?),
                }
            }
        }
        let compile = |patterns| {
            Set::new(patterns)
                .map_err(|cause| format!("The globs of `{option}` are too complex: {cause}"))
        };
        Ok(Self { globs: compile(globs)?, exceptions: compile(exceptions)? })
    }

    /// A list with only exceptions matches all that they do not.
    fn is_everything_else(&self) -> bool {
        self.globs.is_none() && self.exceptions.is_some()
    }
}
