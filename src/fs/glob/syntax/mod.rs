//! Parses a glob whose braces have been expanded.
//!
//! The syntax is picomatch's, as tinyglobby sets it up. Whatever is not a complete form, such as a `[`
//! that is not closed, is plain text.

mod class;
mod parser;

use std::path::Path;

use super::Parsed;
use super::subject::{DIRECTORY_MARK, units};

pub type Pattern = Vec<Node>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node {
    Char(char),
    /// One character from these ranges.
    Class(Vec<(char, char)>),
    /// Any text within a name.
    Star,
    /// Any text.
    Globstar,
    /// `**/`: any number of directories.
    Directories,
    /// A last `/**`: nothing, or a `/` and any text.
    Below,
    Choice(Vec<Pattern>),
    /// Once or more.
    Repeat(Pattern),
    /// No text, at a place where the pattern does not match the start of what follows.
    Guard(Pattern),
    /// A link's mark, if there is one.
    Link,
    /// The end of the subject, after a directory's mark if there is one.
    End,
}

const SLASH: Node = Node::Char('/');

/// Returns the glob's pattern, and one for its very text if that differs: `[...slug].js` also finds the
/// file of that name.
pub fn parse(glob: &str) -> Parsed<Vec<Pattern>> {
    let (text, is_for_directories) = (normalize(glob)?, glob.ends_with('/'));
    // In just these two globs, picomatch wants a character after the dot.
    let text = if ["*.*", "**/*.*"].contains(&&*text) { text + "?" } else { text };
    let mut patterns = vec![parser::parse(&text, is_for_directories)?];
    patterns.extend(text.contains(['[', '(', '\\', '"', '|']).then(|| literal(&text)));
    for pattern in &mut patterns {
        *pattern = with_links(pattern);
        pattern.extend(is_for_directories.then_some(Node::Char(DIRECTORY_MARK.into())));
        pattern.push(Node::End);
    }
    Ok(patterns)
}

/// Folds `//`, `.` and `..` as in a path.
fn normalize(glob: &str) -> Parsed<String> {
    const OUTSIDE: &str = "it leads out of the root. Walk from a directory further up";
    if glob.contains('\0') {
        return Err("no path holds a NUL");
    } else if glob.starts_with('/') || Path::new(glob).is_absolute() {
        return Err("it is an absolute path, or one of its choices is. Write it from the root");
    }
    let mut names = Vec::new();
    for name in glob.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop().ok_or(OUTSIDE)?,
            _ => names.push(name),
        }
    }
    Ok(names.join("/"))
}

fn literal(text: &str) -> Pattern {
    text.chars().flat_map(units).map(Node::Char).collect()
}

/// Lets each name before the first wildcard be a link.
fn with_links(pattern: &[Node]) -> Pattern {
    let (mut linked, mut is_spelled_out) = (Vec::new(), true);
    for name in pattern.split_inclusive(|node| matches!(*node, SLASH | Node::Below)) {
        is_spelled_out &= name.iter().all(|node| matches!(node, Node::Char(_) | Node::Below));
        linked.extend(is_spelled_out.then_some(Node::Link));
        linked.extend_from_slice(name);
        is_spelled_out &= name.last() == Some(&SLASH);
    }
    linked
}
