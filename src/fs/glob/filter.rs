//! Decides, from `include` and `exclude`, which entries are yielded and which directories are entered.

use super::set::Set;
use super::subject::DIRECTORY_MARK;
use super::syntax::{self, Pattern};

pub struct Filter {
    include: Option<List>,
    exclude: Option<List>,
}

/// It matches what one of its globs does, or everything if it has none, but for its `!` globs.
struct List {
    globs: Option<Set>,
    exceptions: Set,
    /// The directories of which every entry is left out: by a glob of `exclude`, or a `!` of `include`.
    closed: Set,
}

#[derive(Clone, Copy)]
pub struct Selection {
    pub is_yielded: bool,
    pub is_entered: bool,
    pub is_excluded: bool,
}

impl Default for Selection {
    fn default() -> Self {
        Self { is_yielded: true, is_entered: true, is_excluded: false }
    }
}

impl Selection {
    pub fn matters(self) -> bool {
        self.is_yielded || self.is_entered
    }
}

impl Filter {
    /// `None` if there is nothing to filter by. The error names the option, the glob and its fault.
    pub fn new(
        include: Option<&[String]>,
        exclude: &[String],
        yields_directories: bool,
    ) -> Result<Option<Self>, String> {
        let is_for_directories = |glob: &&String| glob.ends_with('/') && !glob.starts_with('!');
        if let Some(glob) = include
            .unwrap_or_default()
            .iter()
            .find(is_for_directories)
            .filter(|_| !yields_directories)
        {
            let fault = "it matches only directories, which `types` leaves out. For what is in them, end it with `/**`";
            return Err(invalid("include", glob, fault));
        }
        let include = include.map(|globs| List::new("include", globs)).transpose()?;
        let exclude = (!exclude.is_empty()).then(|| List::new("exclude", exclude)).transpose()?;
        Ok((include.is_some() || exclude.is_some()).then_some(Self { include, exclude }))
    }

    pub fn select(&self, subject: &str, is_in_excluded: bool) -> Selection {
        let is_excluded =
            self.exclude.as_ref().is_some_and(|list| list.matches(subject, is_in_excluded));
        let is_included = || self.include.as_ref().is_none_or(|list| list.matches(subject, false));
        let is_entered = subject.strip_suffix(DIRECTORY_MARK).is_some_and(|path| {
            let prefix = format!("{path}/");
            let may_include = |list: &List| {
                list.globs.as_ref().is_none_or(|globs| globs.may_match_after(&prefix))
                    && !list.closed.matches(subject)
            };
            let may_spare = |list: &List| {
                !(is_excluded || list.closed.matches(subject))
                    || list.exceptions.may_match_after(&prefix)
            };
            self.include.as_ref().is_none_or(may_include)
                && self.exclude.as_ref().is_none_or(may_spare)
        });
        // With only exceptions, `exclude` matches each directory on the way to them, and nothing is inherited.
        let is_inherited =
            is_excluded && self.exclude.as_ref().is_some_and(|list| list.globs.is_some());
        Selection {
            is_yielded: !is_excluded && is_included(),
            is_entered,
            is_excluded: is_inherited,
        }
    }
}

impl List {
    fn new(option: &str, given: &[String]) -> Result<Self, String> {
        let is_exclude = option == "exclude";
        let (mut globs, mut exceptions, mut closed) = (Vec::new(), Vec::new(), Vec::new());
        for text in given {
            let negated = text.strip_prefix('!').filter(|rest| !rest.starts_with('('));
            let glob = negated.unwrap_or(text);
            let patterns = syntax::parse(glob, negated.is_some())
                .map_err(|fault| invalid(option, text, fault))?;
            if negated.is_some() { &mut exceptions } else { &mut globs }.extend(patterns);
            // An excluded directory is not entered, so excluding its entries excludes all below them too.
            let endings: &[&str] =
                if is_exclude { &["/**/*", "/**", "/*"] } else { &["/**/*", "/**"] };
            let parent = endings.iter().find_map(|ending| glob.strip_suffix(ending));
            if let Some(parent) =
                parent.filter(|parent| negated.is_some() != is_exclude && !parent.contains("!("))
            {
                closed.extend(syntax::parse(parent, false).unwrap_or_default().into_iter().take(1));
            }
        }
        let compile = |patterns: Vec<Pattern>| {
            Set::new(patterns)
                .map_err(|cause| format!("The globs of `{option}` are too complex: {cause:.200}"))
        };
        let globs =
            (!globs.is_empty() || exceptions.is_empty()).then(|| compile(globs)).transpose()?;
        Ok(Self { globs, exceptions: compile(exceptions)?, closed: compile(closed)? })
    }

    fn matches(&self, subject: &str, parent_matches: bool) -> bool {
        (parent_matches || self.globs.as_ref().is_none_or(|globs| globs.matches(subject)))
            && !self.exceptions.matches(subject)
    }
}

fn invalid(option: &str, glob: &str, fault: &str) -> String {
    format!("Expected `{option}` to be a glob, but received '{glob:.80}': {fault}")
}
