//! Translates a glob into regular expressions.
//!
//! No crate reads extglobs, or agrees with picomatch on `**`. Where picomatch does something that the
//! author of a glob would not expect, such as reading it as a regular expression, the glob is refused.

mod class;

use std::mem;

use super::subject::units;

const MAX_BYTES: usize = 4096;
const MAX_NESTING: usize = 16;

const IN_NAME: &str = r"[^/\x00]";
const ANYTHING: &str = r"[^\x00]*";
const DIRECTORIES: &str = r"(?:[^\x00]*/)?";
/// The end of a subject, which has a mark if it is a directory.
const END: &str = r"\x00?$";

const PARENTHESES: &str =
    "write `@(a|b)` for a choice, or `\\(`, `\\)` and `\\|` for those characters";
const GLOBSTAR: &str =
    "`**` must stand alone between slashes, and outside `(…)`. Use `*` within a name";

const LOOSE_DOT: &str = "write `\\.` for each `.` in a glob that has a range or a `[:class:]`";
const NEEDS_NAME: &str = "what follows `/**/` must not be able to match nothing, or picomatch matches the directory before it";

type Parsed<T = ()> = Result<T, &'static str>;

/// It matches if its parts do in turn, and no guard matches what follows the part of the same index.
#[derive(Default)]
pub struct Pattern {
    pub parts: Vec<String>,
    pub guards: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Group {
    Braces,
    Extglob,
}

#[derive(Default)]
struct Parser<'a> {
    glob: &'a str,
    rest: &'a str,
    groups: Vec<Group>,
    regex: String,
    pattern: Pattern,
    is_negated: bool,
    /// Where the last `/**/` outside braces ends: the index of its part, and the offset in that.
    globstar_end: Option<(usize, usize)>,
    /// Whether a `.` has followed plain text. picomatch takes that for any character in a glob that also
    /// has a range or a `[:class:]`.
    has_loose_dot: bool,
    has_range: bool,
}

/// Returns the glob's own pattern and then, unless it `is_negated`, one for its very text, which
/// picomatch also matches. The error says what is wrong.
pub fn parse(given: &str, is_negated: bool) -> Parsed<Vec<Pattern>> {
    let glob = given.strip_prefix("./").unwrap_or(given);
    let (glob, end) = glob.strip_suffix('/').map_or((glob, END), |glob| (glob, r"\x00$"));
    if glob.len() > MAX_BYTES {
        return Err("it is longer than 4,096 bytes");
    } else if glob.contains('\0') || glob.split('/').any(|name| ["", ".", ".."].contains(&name)) {
        return Err("it can match no path from the root");
    } else if glob.starts_with('!') && (is_negated || !glob.starts_with("!(")) {
        return Err("write `\\!` for a name that begins with `!`");
    }
    let mut parser = Parser { is_negated, ..Parser::new(glob) };
    parser.sequence()?;
    if parser.has_loose_dot && (parser.has_range || glob.contains("[:")) {
        return Err(LOOSE_DOT);
    }
    let parts = &mut parser.pattern.parts;
    parts.push(parser.regex);
    if let Some((part, offset)) = parser.globstar_end {
        let tail =
            regex_syntax::parse(&parts[part..].concat()[offset..]).map_err(|_| NEEDS_NAME)?;
        (tail.properties().minimum_len() != Some(0)).then_some(()).ok_or(NEEDS_NAME)?;
    }
    parts.last_mut().into_iter().for_each(|last| last.push_str(end));
    let literal = Pattern { parts: vec![escape(glob) + end], guards: Vec::new() };
    let is_special = !is_negated && glob.contains(['[', '{', '(', '\\']);
    Ok([parser.pattern].into_iter().chain(is_special.then_some(literal)).collect())
}

fn escape(text: &str) -> String {
    regex_syntax::escape(&text.chars().flat_map(units).collect::<String>())
}

fn follows_text(before: &str) -> bool {
    let mut previous = before.chars().rev();
    previous.next().is_some_and(|last| !"/*?]})".contains(last) || previous.next() == Some('\\'))
}

impl<'a> Parser<'a> {
    fn new(glob: &'a str) -> Self {
        Self { glob, rest: glob, ..Self::default() }
    }

    fn before(&self) -> &'a str {
        &self.glob[..self.glob.len() - self.rest.len()]
    }

    fn take(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        characters.next().inspect(|_| self.rest = characters.as_str())
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn is_at_end_of_sequence(&self) -> bool {
        match self.groups.last() {
            None => self.rest.is_empty(),
            Some(Group::Braces) => self.rest.is_empty() || self.rest.starts_with([',', '}']),
            Some(Group::Extglob) => self.rest.is_empty() || self.rest.starts_with(['|', ')']),
        }
    }

    /// Reads up to the end of the glob, or of an alternative.
    fn sequence(&mut self) -> Parsed {
        let is_in_extglob = self.groups.contains(&Group::Extglob);
        // Whether the last item was a group or a class, which picomatch lets a `+` or `?` repeat.
        let mut closer = None;
        while !self.is_at_end_of_sequence() {
            let before = self.before();
            let Some(character) = self.take() else { break };
            let opens_extglob = "@?*+!".contains(character) && self.skip("(");
            match character {
                _ if opens_extglob => self.extglob(character, before)?,
                '+' if closer.is_some() || is_in_extglob || before.ends_with('{') => {
                    return Err("write `\\+` for a `+` there");
                }
                '?' if closer == Some(')') || before.ends_with('(') => {
                    return Err("write `[^/]` for any one character there");
                }
                '?' => self.regex.push_str(IN_NAME),
                '*' if self.skip("*") => self.globstar(before)?,
                '*' => self.star(before)?,
                '[' => self.class()?,
                '{' => self.braces()?,
                '\\' => {
                    match self.take().filter(|next| next.is_ascii_punctuation() || *next == ' ') {
                        Some(next) if !"\\/".contains(next) => {
                            self.regex.push_str(&escape(&next.to_string()))
                        }
                        _ => {
                            return Err(
                                "`\\` can escape only punctuation. Separate names with `/` on every platform",
                            );
                        }
                    }
                }
                '(' | ')' | '|' => return Err(PARENTHESES),
                '"' => return Err("write `\\\"` for a `\"`"),
                '}' if !self.groups.is_empty() => return Err("a `}` closes no `{`"),
                '/' if is_in_extglob => {
                    return Err("`(…)` cannot hold a `/`. Use `{a/b,c}` for a choice of paths");
                }
                '/' if !self.groups.is_empty() && self.continuation().is_empty() => {
                    return Err("for directories only, put the `/` after the `}`");
                }
                '.' if !self.groups.is_empty()
                    && (before.ends_with('.')
                        || self.rest.trim_start_matches('\\').starts_with('.')) =>
                {
                    return Err(
                        "a range is of single digits or letters, such as `{1..3}`. List any other values",
                    );
                }
                literal => {
                    self.has_loose_dot |= literal == '.' && follows_text(before);
                    self.regex.push_str(&escape(&literal.to_string()));
                }
            }
            closer =
                if opens_extglob { Some(')') } else { "[{]}".contains(character).then_some(']') };
        }
        Ok(())
    }

    /// After some dots, picomatch wants the name to go on, and with more than another dot.
    fn star(&mut self, before: &str) -> Parsed {
        let next = self.continuation();
        let has_text = next
            .trim_start_matches('.')
            .starts_with(|next: char| next.is_alphanumeric() || "_-".contains(next));
        if ["*.", "**/*."].contains(&before) && self.rest.is_empty() && !self.is_negated {
            self.regex.push_str(IN_NAME);
        } else if before.ends_with('.')
            && !before.ends_with("\\.")
            && !self.groups.is_empty()
            && !has_text
        {
            if !next.is_empty() && !next.starts_with('/') {
                return Err(
                    "inside a group, `.*` must be followed by plain text or the end of a name",
                );
            }
            self.regex.push_str(&format!(r"(?:[^/.\x00]|\.{IN_NAME})"));
        }
        self.regex.push_str(&format!("{IN_NAME}*"));
        Ok(())
    }

    /// The glob from here on, without the other alternatives of the groups that end here.
    fn continuation(&self) -> &'a str {
        let mut parser =
            Self { rest: self.rest, groups: self.groups.clone(), ..Self::new(self.glob) };
        while parser.is_at_end_of_sequence() && parser.groups.pop().is_some() {
            let mut depth = 1;
            while depth > 0
                && let Some(character) = parser.take()
            {
                match character {
                    '\\' => _ = parser.take(),
                    '{' | '(' => depth += 1,
                    '}' | ')' => depth -= 1,
                    _ => {}
                }
            }
        }
        parser.rest
    }

    fn globstar(&mut self, before: &str) -> Parsed {
        let starts_name = before.is_empty() || before.ends_with('/');
        let ends_name = self.is_at_end_of_sequence() || self.rest.starts_with('/');
        if !starts_name || !ends_name || self.groups.contains(&Group::Extglob) {
            return Err(GLOBSTAR);
        }
        while self.rest == "/**" || self.rest.starts_with("/**/") {
            self.skip("/**");
        }
        if self.skip("/") {
            self.regex.push_str(DIRECTORIES);
            // A `*` at the start of a name needs a character.
            let is_star =
                self.rest.strip_prefix('*').is_some_and(|rest| !rest.starts_with(['(', '*']));
            if self.groups.is_empty() {
                let end = (self.pattern.parts.len(), self.regex.len());
                self.globstar_end = (!before.is_empty() && !is_star).then_some(end);
            } else if !is_star
                && !self
                    .rest
                    .starts_with(|next: char| next.is_alphanumeric() || "._".contains(next))
            {
                return Err(NEEDS_NAME);
            }
        } else if self.groups.is_empty()
            && !before.is_empty()
            && (!before.ends_with("*/") || before.ends_with("\\*/"))
        {
            // `a/**` also matches `a`, though `a*/**` does not.
            self.regex.pop();
            self.regex.push_str(&format!("(?:/{ANYTHING})?"));
        } else if self.continuation().is_empty() {
            self.regex.push_str(ANYTHING);
        } else {
            return Err(GLOBSTAR);
        }
        Ok(())
    }

    /// Reads alternatives up to the closing character, and returns their regex and how many there are.
    fn alternatives(&mut self, group: Group) -> Parsed<(String, usize)> {
        if self.groups.len() >= MAX_NESTING {
            return Err("its groups are nested too deeply");
        }
        self.groups.push(group);
        let outer = mem::replace(&mut self.regex, "(?:".into());
        for count in 1.. {
            self.sequence()?;
            match self.take().ok_or("a `{` or `(` is not closed")? {
                ',' | '|' => self.regex.push('|'),
                _ => {
                    self.groups.pop();
                    return Ok((mem::replace(&mut self.regex, outer) + ")", count));
                }
            }
        }
        unreachable!("the range has no end")
    }

    fn braces(&mut self) -> Parsed {
        if let [low, b'.', b'.', high, b'}', ..] = *self.rest.as_bytes() {
            let kinds = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
            if kinds.iter().any(|is_kind| is_kind(&low) && is_kind(&high)) {
                self.has_range = true;
                self.regex.extend([b'[', low.min(high), b'-', low.max(high), b']'].map(char::from));
                self.rest = &self.rest[5..];
                return Ok(());
            }
        }
        let (regex, count) = self.alternatives(Group::Braces)?;
        self.regex.push_str(&regex);
        if count > 1 {
            Ok(())
        } else {
            Err("`{…}` needs a comma or a range. Write `\\{` for a `{`")
        }
    }

    fn extglob(&mut self, operator: char, before: &str) -> Parsed {
        let start = self.rest;
        let (regex, _) = self.alternatives(Group::Extglob)?;
        let inner = &start[..start.len() - self.rest.len() - 1];
        if inner.starts_with('?') || before.ends_with('*') && operator == '*' {
            return Err("an extglob cannot begin with `?`, or follow `*` as `*(`");
        }
        match operator {
            '@' => self.regex.push_str(&regex),
            '!' => self.negation(regex, inner)?,
            '*' | '+' if !is_safe_to_repeat(inner) => {
                return Err(
                    "`*(…)` and `+(…)` can repeat only plain text or `[…]`, and choices that begin differently",
                );
            }
            _ => self.regex.extend(regex.chars().chain([operator])),
        }
        Ok(())
    }

    /// `!(a)` is any text at a position where `a` does not match. At the end of a glob `a` must match all
    /// that is left, and before a last extension, as in `!(*.d).ts`, it must be followed by that.
    fn negation(&mut self, mut guard: String, inner: &str) -> Parsed {
        if !self.groups.is_empty() {
            return Err("`!(…)` cannot be inside another group");
        }
        let is_extension = |rest: &str| !rest.is_empty() && !rest.contains(['.', '/', '\\']);
        if self.rest.is_empty() {
            guard.push_str(END);
        } else if inner.contains('*') && self.rest.strip_prefix('.').is_some_and(is_extension) {
            let mut extension = Parser::new(self.rest);
            extension.sequence()?;
            if !extension.pattern.guards.is_empty() || self.rest.contains('*') {
                return Err("the extension after `!(…)` cannot hold a `*` or another `!(…)`");
            }
            guard.push_str(&extension.regex);
        }
        self.pattern.parts.push(mem::replace(&mut self.regex, format!("{IN_NAME}*")));
        self.pattern.guards.push(guard);
        Ok(())
    }
}

/// picomatch takes a repetition for plain text if it might make a backtracking matcher slow.
fn is_safe_to_repeat(inner: &str) -> bool {
    let mut firsts: Vec<_> = inner.split('|').map(|choice| choice.chars().next()).collect();
    let count = firsts.len();
    firsts.sort_unstable();
    firsts.dedup();
    firsts.len() == count
        && !firsts.contains(&None)
        && !inner.contains(['*', '?', '(', '{', '\\', ' '])
}
