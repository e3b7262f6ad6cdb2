//! Character classes: `[a-z]`, `[!a]`, `[[:digit:]]` and `\d`. No class matches a `/`.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::{Node, literal};
use crate::fs::glob::subject::units;

/// Each name has the first and last character of each of its ranges.
const NAMED: [(&str, &str); 17] = [
    ("[:alnum:]", "09AZaz"),
    ("[:alpha:]", "AZaz"),
    ("[:ascii:]", "\0\x7f"),
    ("[:blank:]", "\t\t  "),
    ("[:cntrl:]", "\0\x1f\x7f\x7f"),
    ("[:digit:]", "09"),
    ("[:graph:]", "!~"),
    ("[:lower:]", "az"),
    ("[:print:]", " ~"),
    ("[:punct:]", "!/:@[`{~"),
    ("[:space:]", "\t\r  "),
    ("[:upper:]", "AZ"),
    ("[:word:]", "09AZ__az"),
    ("[:xdigit:]", "09AFaf"),
    ("\\d", "09"),
    ("\\s", "\t\r  "),
    ("\\w", "09AZ__az"),
];

/// `?`.
pub fn any() -> Node {
    node(Vec::new(), true)
}

/// Reads a class such as `\d` from the start of `text`, and returns it with the rest.
pub fn escape(text: &str) -> Option<(Node, &str)> {
    let (ranges, rest) = text.starts_with('\\').then(|| named(text))??;
    Some((node(ranges, false), rest))
}

/// Reads `[…]` from the start of `text`, and returns it with the rest. `None` if it is not closed.
pub fn bracket(text: &str) -> Option<(Node, &str)> {
    let is_negated = text[1..].starts_with(['!', '^']);
    let members = &text[1 + usize::from(is_negated)..];
    let (mut ranges, mut rest) = (Vec::new(), members);
    while rest.len() == members.len() || !rest.starts_with(']') {
        if let Some((more, after)) = named(rest) {
            ranges.extend(more);
            rest = after;
            continue;
        }
        let low = member(&mut rest)?;
        if let Some(after) = rest.strip_prefix('-').filter(|after| !after.starts_with(']')) {
            rest = after;
            let high = member(&mut rest)?;
            ranges.extend((low <= high).then(|| ClassUnicodeRange::new(low, high)));
        } else {
            ranges.extend(units(low).map(|unit| ClassUnicodeRange::new(unit, unit)));
        }
    }
    let (written, rest) = text.split_at(text.len() - rest.len() + 1);
    let class = node(ranges, is_negated);
    // A class of plain characters also matches its own text, so `**/[id].js` finds that file.
    let is_plain =
        !is_negated && !written[1..written.len() - 1].contains(|c| "-*+?.^${}(|)[]".contains(c));
    Some((if is_plain { Node::Choice(vec![vec![class], literal(written)]) } else { class }, rest))
}

fn named(text: &str) -> Option<(Vec<ClassUnicodeRange>, &str)> {
    let (ends, rest) =
        NAMED.iter().find_map(|(name, ends)| Some((ends, text.strip_prefix(name)?)))?;
    let range = |pair: &[u8]| ClassUnicodeRange::new(pair[0].into(), pair[1].into());
    Some((ends.as_bytes().chunks(2).map(range).collect(), rest))
}

fn member(rest: &mut &str) -> Option<char> {
    let mut characters = rest.strip_prefix('\\').unwrap_or(rest).chars();
    characters.next().inspect(|_| *rest = characters.as_str())
}

fn node(ranges: Vec<ClassUnicodeRange>, is_negated: bool) -> Node {
    let mut class = ClassUnicode::new(ranges);
    if is_negated {
        class.negate();
    }
    class.difference(&ClassUnicode::new(['\0', '/'].map(|end| ClassUnicodeRange::new(end, end))));
    Node::Class(class.iter().map(|range| (range.start(), range.end())).collect())
}
