//! The `include` and `exclude` options, matched against the whole path from the root.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use regex_automata::meta::Regex;

const MAX_GLOB_BYTES: usize = 4096;

pub struct Globs {
    include: Option<Regex>,
    /// The literal directories that the `include` globs begin with. Nothing elsewhere can match.
    bases: Vec<PathBuf>,
    exclude: Option<Regex>,
}

impl Globs {
    /// The error names the option, the glob and its fault.
    pub fn new(include: Option<&[String]>, exclude: &[String]) -> Result<Self, String> {
        Ok(Self {
            include: include.map(|globs| compile("include", globs)).transpose()?,
            bases: include.unwrap_or_default().iter().map(|glob| base_of(trim(glob))).collect(),
            exclude: (!exclude.is_empty()).then(|| compile("exclude", exclude)).transpose()?,
        })
    }

    pub fn are_in_use(&self) -> bool {
        self.include.is_some() || self.exclude.is_some()
    }

    pub fn excludes(&self, relative: &Path) -> bool {
        self.exclude.as_ref().is_some_and(|globs| matches(globs, relative))
    }

    pub fn includes(&self, relative: &Path) -> bool {
        self.include.as_ref().is_none_or(|globs| matches(globs, relative))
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

fn compile(option: &str, globs: &[String]) -> Result<Regex, String> {
    let mut patterns = Vec::new();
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
        patterns
            .push(over_characters(builder.build().map_err(|error| invalid(error.kind()))?.regex()));
    }
    Regex::new_many(&patterns).map_err(|error| {
        format!("The globs of `{option}` are too complex: {:.200}", error.to_string())
    })
}

/// globset's expressions match bytes, so its `?` would not match `é`. It spells every byte outside
/// ASCII as `\xNN`, and reading those back gives the same expression over characters.
fn over_characters(over_bytes: &str) -> String {
    let (mut bytes, mut rest) = (b"(?s)".to_vec(), over_bytes.trim_start_matches("(?-u)"));
    while let Some((before, escaped)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        let byte =
            escaped.strip_prefix('x').and_then(|hex| u8::from_str_radix(hex.get(..2)?, 16).ok());
        match byte.filter(|byte| !byte.is_ascii()) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend([b'\\', escaped.as_bytes()[0]]),
        }
        rest = &escaped[if byte.is_some_and(|byte| !byte.is_ascii()) { 3 } else { 1 }..];
    }
    String::from_utf8_lossy(&bytes).into_owned() + rest
}

fn matches(globs: &Regex, relative: &Path) -> bool {
    let path = relative.to_string_lossy();
    if cfg!(windows) { globs.is_match(&path.replace('\\', "/")) } else { globs.is_match(&*path) }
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
