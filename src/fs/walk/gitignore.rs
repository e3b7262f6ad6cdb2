//! The `.gitignore` files that hold in a directory, nearest first.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub const FILE_NAME: &str = ".gitignore";

#[derive(Clone, Default)]
pub struct Rules {
    nearest: Option<Arc<Layer>>,
    ignores_case: bool,
}

struct Layer {
    matcher: Gitignore,
    /// The absolute path of the directory that its patterns start from.
    base: PathBuf,
    outer: Option<Arc<Layer>>,
}

impl Rules {
    pub fn new(ignores_case: bool) -> Self {
        Self { nearest: None, ignores_case }
    }

    pub fn is_empty(&self) -> bool {
        self.nearest.is_none()
    }

    /// `path` is absolute, and below the base of each layer.
    pub fn ignore(&self, path: &Path, is_directory: bool) -> bool {
        let layers = std::iter::successors(self.nearest.as_deref(), |layer| layer.outer.as_deref());
        let mut verdicts = layers.map(|Layer { matcher, base, .. }| {
            matcher.matched(path.strip_prefix(base).unwrap_or(path), is_directory)
        });
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    pub fn add(&mut self, text: &[u8], base: &Path) -> io::Result<()> {
        let matcher = parse(text, self.ignores_case)?;
        if !matcher.is_empty() {
            let outer = self.nearest.take();
            self.nearest = Some(Arc::new(Layer { matcher, base: base.into(), outer }));
        }
        Ok(())
    }
}

fn parse(bytes: &[u8], ignores_case: bool) -> io::Result<Gitignore> {
    if bytes.contains(&0) {
        return Err(io::Error::other("it has NUL bytes, as UTF-16 does, and git reads only UTF-8"));
    }
    if !bytes.contains(&b'\n') && bytes.trim_ascii_end().contains(&b'\r') {
        return Err(io::Error::other("its lines end in CR alone, and git reads only LF or CRLF"));
    }
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false).case_insensitive(ignores_case).map_err(io::Error::other)?;
    for line in String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').lines() {
        // To git, a pattern that is not valid matches nothing.
        if let Some(pattern) = in_globset_syntax(line) {
            _ = builder.add_line(None, &pattern);
        }
    }
    builder.build().map_err(io::Error::other)
}

/// Rewrites what git and globset read differently: braces, white space at the end other than spaces,
/// and bracket expressions. `None` if git would match nothing with it.
fn in_globset_syntax(line: &str) -> Option<String> {
    let line = line.strip_suffix('\r').unwrap_or(line);
    let (negation, mut rest) = line.strip_prefix('!').map_or(("", line), |rest| ("!", rest));
    let body = rest.trim_end_matches(' ').trim_end_matches('/');
    if line.starts_with('#') || body.is_empty() || line.contains("//") {
        return None;
    }
    // The anchor is spelled out, since rewriting a bracket expression may add a `/` or take one away.
    let mut pattern = format!("{negation}{}", if body.contains('/') { "/" } else { "**/" });
    rest = rest.strip_prefix('/').unwrap_or(rest);
    while !rest.trim_start_matches(' ').is_empty() {
        match take_char(&mut rest)? {
            '\\' => match take_char(&mut rest)? {
                // Escaped, it is neither the anchor nor the mark of a directory.
                '/' if pattern.ends_with('/') || rest.trim_matches(' ').is_empty() => return None,
                literal => push_literal(&mut pattern, literal),
            },
            '[' => pattern.push_str(&bracket_expression(&mut rest)?),
            '*' if rest.starts_with("**") => {}
            special @ ('*' | '?') => pattern.push(special),
            literal => push_literal(&mut pattern, literal),
        }
    }
    Some(pattern)
}

fn take_char(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    chars.next().inspect(|_| *rest = chars.as_str())
}

fn push_literal(pattern: &mut String, literal: char) {
    match literal {
        // An escape would not save these from being trimmed at the end of a line.
        _ if literal.is_whitespace() || literal == '\\' => {
            pattern.extend(['{', '\\', literal, '}'])
        }
        '{' | '}' | '[' | '*' | '?' | '!' | '#' => pattern.extend(['\\', literal]),
        _ => pattern.push(literal),
    }
}

/// Reads from after a `[` to its `]`, and spells the set out for globset, which has no escapes or named
/// classes there, and would let it match a `/`.
fn bracket_expression(rest: &mut &str) -> Option<String> {
    let is_negated = rest.starts_with(['!', '^']) && take_char(rest).is_some();
    let (mut ascii, mut others, mut is_first) = ([false; 128], String::new(), true);
    let take_member = |rest: &mut &str| match take_char(rest)? {
        '\\' => take_char(rest),
        member => Some(member),
    };
    while is_first || !rest.starts_with(']') {
        is_first = false;
        if let Some((name, after)) = rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]"))
        {
            let contains = named_class(name)?;
            (0..128).filter(contains).for_each(|byte| ascii[usize::from(byte)] = true);
            *rest = after;
            continue;
        }
        let low = take_member(rest)?;
        let is_range =
            rest.starts_with('-') && !rest.starts_with("-]") && take_char(rest).is_some();
        let high = if is_range { take_member(rest)? } else { low };
        (low..=high.max(low).min('\x7f')).for_each(|member| ascii[member as usize] = true);
        others.extend([low, high].into_iter().filter(|member| !member.is_ascii()));
    }
    take_char(rest);
    ascii[usize::from(b'/')] = is_negated;
    let has = |member: char| ascii[member as usize];
    let mut set = String::from(if is_negated { "[!" } else { "[" });
    set.extend(has(']').then_some(']'));
    // NUL is in no name, and keeps a `!` or `^` from coming first.
    set.push('\0');
    set.extend(('\x01'..='\x7f').filter(|&member| has(member) && !"]-".contains(member)));
    set.push_str(&others);
    set.extend(has('-').then_some('-'));
    Some(set + "]")
}

fn named_class(name: &str) -> Option<fn(&u8) -> bool> {
    Some(match name {
        "alnum" => u8::is_ascii_alphanumeric,
        "alpha" => u8::is_ascii_alphabetic,
        "blank" => |byte| b" \t".contains(byte),
        "cntrl" => u8::is_ascii_control,
        "digit" => u8::is_ascii_digit,
        "graph" => u8::is_ascii_graphic,
        "lower" => u8::is_ascii_lowercase,
        "print" => |byte| (b' '..=b'~').contains(byte),
        "punct" => u8::is_ascii_punctuation,
        "space" => u8::is_ascii_whitespace,
        "upper" => u8::is_ascii_uppercase,
        "xdigit" => u8::is_ascii_hexdigit,
        _ => return None,
    })
}
