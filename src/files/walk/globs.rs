//! The `include` and `exclude` options, matched against the whole path from the root.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

const MAX_GLOB_BYTES: usize = 4096;

pub struct Globs {
    include: Option<GlobSet>,
    /// The literal directories that the `include` globs begin with. Nothing elsewhere can match.
    bases: Vec<PathBuf>,
    exclude: GlobSet,
}

impl Globs {
    /// The error names the option, the glob and its fault.
    pub fn new(include: Option<&[String]>, exclude: &[String]) -> Result<Self, String> {
        Ok(Self {
            include: include.map(|globs| compile("include", globs)).transpose()?,
            bases: include.unwrap_or_default().iter().map(|glob| base_of(trim(glob))).collect(),
            exclude: compile("exclude", exclude)?,
        })
    }

    pub fn are_in_use(&self) -> bool {
        self.include.is_some() || !self.exclude.is_empty()
    }

    pub fn excludes(&self, relative: &Path) -> bool {
        self.exclude.is_match(relative)
    }

    pub fn includes(&self, relative: &Path) -> bool {
        self.include.as_ref().is_none_or(|globs| globs.is_match(relative))
    }

    pub fn may_include_under(&self, directory: &Path) -> bool {
        let is_on_the_way =
            |base: &PathBuf| base.starts_with(directory) || directory.starts_with(base);
        self.include.is_none() || self.bases.iter().any(is_on_the_way)
    }
}

/// Paths are matched without a leading `./` or a trailing `/`.
fn trim(glob: &str) -> &str {
    glob.trim_start_matches("./").trim_end_matches('/')
}

fn base_of(glob: &str) -> PathBuf {
    glob.split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect()
}

fn compile(option: &str, globs: &[String]) -> Result<GlobSet, String> {
    let mut set = GlobSetBuilder::new();
    for given in globs {
        let invalid = |fault: &dyn std::fmt::Display| {
            format!("Expected `{option}` to be a glob, but received '{given:.80}': {fault}")
        };
        let glob = trim(given);
        if let Some(fault) = fault_of(glob) {
            return Err(invalid(&fault));
        }
        let mut builder = GlobBuilder::new(glob);
        builder.literal_separator(true).backslash_escape(true).empty_alternates(true);
        set.add(builder.build().map_err(|error| invalid(error.kind()))?);
    }
    set.build().map_err(|error| {
        format!("The globs of `{option}` are too complex: {:.200}", error.to_string())
    })
}

/// Why a glob that would compile is not what its author meant.
fn fault_of(glob: &str) -> Option<&'static str> {
    if glob.len() > MAX_GLOB_BYTES {
        Some("it is longer than 4,096 bytes")
    } else if glob.is_empty() || glob.starts_with('/') || glob.starts_with("../") {
        Some("it can match no path from the root")
    } else if glob.starts_with('!') {
        Some("use `exclude` to negate, or `\\!` for a name that begins with `!`")
    } else {
        None
    }
}
