//! Expands `{a,b}` and `{1..10}` as bash does. Any other brace is plain text.
//!
//! The size of each product is checked before it is made, so a refusal is quick.

use std::collections::HashMap;
use std::ops::Range;

use super::{MAX_NESTING, Parsed, TOO_DEEP};

const MAX_CHOICES: usize = 100_000;
const MAX_BYTES: usize = 2 << 20;
const TOO_MANY: &str = "with braces expanded, a list can have at most 100,000 globs and 2 MiB";

/// Some globs without braces, within the limits.
#[derive(Default)]
pub struct Choices {
    texts: Vec<String>,
    bytes: usize,
}

impl Choices {
    /// Adds the choices of `glob`, and returns them.
    pub fn expand(&mut self, glob: &str) -> Parsed<&[String]> {
        let start = self.texts.len();
        self.append(Braces::find(glob).expand(0..glob.len(), 0)?)?;
        Ok(&self.texts[start..])
    }

    fn one(text: &str) -> Self {
        Self { texts: vec![text.into()], bytes: text.len() }
    }

    fn append(&mut self, mut others: Self) -> Parsed<()> {
        self.bytes += others.bytes;
        self.texts.append(&mut others.texts);
        check_size(self.texts.len(), self.bytes)
    }

    /// Puts each of `endings` after each choice.
    fn multiply(&mut self, endings: &Self) -> Parsed<()> {
        let (count, factor) = (self.texts.len(), endings.texts.len());
        self.bytes =
            self.bytes.saturating_mul(factor).saturating_add(endings.bytes.saturating_mul(count));
        check_size(count.saturating_mul(factor), self.bytes)?;
        if let [ending] = &endings.texts[..] {
            self.texts.iter_mut().for_each(|text| text.push_str(ending));
        } else {
            let with_endings = |text| endings.texts.iter().map(move |end| format!("{text}{end}"));
            self.texts = self.texts.iter().flat_map(with_endings).collect();
        }
        Ok(())
    }
}

fn check_size(count: usize, bytes: usize) -> Parsed<()> {
    if count > MAX_CHOICES || bytes > MAX_BYTES { Err(TOO_MANY) } else { Ok(()) }
}

struct Braces<'a> {
    glob: &'a str,
    /// By the offset of each `{` that is closed: the offsets of its commas, and last of its `}`.
    separators: HashMap<usize, Vec<usize>>,
}

impl<'a> Braces<'a> {
    fn find(glob: &'a str) -> Self {
        let (mut separators, mut open) = (HashMap::new(), Vec::<(usize, Vec<usize>)>::new());
        let mut bytes = glob.bytes().enumerate();
        while let Some((at, byte)) = bytes.next() {
            match (byte, open.last_mut()) {
                (b'\\', _) => _ = bytes.next(),
                (b'"', _) => _ = glob[at + 1..].find('"').map(|length| bytes.nth(length)),
                (b'{', _) => open.push((at, Vec::new())),
                (b',', Some((_, offsets))) => offsets.push(at),
                (b'}', Some((_, offsets))) => {
                    offsets.push(at);
                    separators.extend(open.pop());
                }
                _ => {}
            }
        }
        Self { glob, separators }
    }

    fn expand(&self, span: Range<usize>, depth: usize) -> Parsed<Choices> {
        if depth > MAX_NESTING {
            return Err(TOO_DEEP);
        }
        let (mut choices, mut done) = (Choices::one(""), span.start);
        for (offset, _) in self.glob[span.clone()].match_indices('{') {
            let open = span.start + offset;
            if open >= done
                && let Some(ends @ [.., close]) = self.separators.get(&open).map(Vec::as_slice)
                && let Some(inner) = self.expand_group(open, ends, depth)?
            {
                choices.multiply(&Choices::one(&self.glob[done..open]))?;
                choices.multiply(&inner)?;
                done = close + 1;
            }
        }
        choices.multiply(&Choices::one(&self.glob[done..span.end]))?;
        Ok(choices)
    }

    /// `None` if the braces are plain text.
    fn expand_group(&self, open: usize, ends: &[usize], depth: usize) -> Parsed<Option<Choices>> {
        let mut choices = Choices::default();
        if let [close] = *ends {
            let Some(mut values) = sequence(&self.glob[open + 1..close]) else { return Ok(None) };
            values.try_for_each(|value| choices.append(Choices::one(&value)))?;
        } else {
            for (start, &end) in [&open].into_iter().chain(ends).zip(ends) {
                choices.append(self.expand(start + 1..end, depth + 1)?)?;
            }
        }
        Ok(Some(choices))
    }
}

/// The values of `1..10`, `01..10`, `a..f` or `0..10..2`, in rising order.
fn sequence(text: &str) -> Option<Box<dyn Iterator<Item = String>>> {
    let mut parts = text.splitn(3, "..");
    let ends = [parts.next()?, parts.next()?];
    let step = parts.next().unwrap_or("1").parse::<isize>().ok()?.unsigned_abs().max(1);
    let values = |first: i64, last: i64| {
        let skipped = if first > last { first.abs_diff(last) % step as u64 } else { 0 };
        (first.min(last) + skipped as i64..=first.max(last)).step_by(step)
    };
    if let [&[first], &[last]] = ends.map(str::as_bytes)
        && first.is_ascii_alphabetic()
        && last.is_ascii_alphabetic()
    {
        // Between `Z` and `a` there is punctuation.
        let escaped = |letter: char| {
            if letter.is_ascii_alphabetic() { letter.into() } else { format!("\\{letter}") }
        };
        let codes = values(first.into(), last.into());
        return Some(Box::new(codes.map(move |code| escaped(char::from(code as u8)))));
    }
    let numbers = values(ends[0].parse().ok()?, ends[1].parse().ok()?);
    let is_padded = |end: &&str| matches!(end.trim_start_matches('-').as_bytes(), [b'0', _, ..]);
    let width = if ends.iter().any(is_padded) { ends[0].len().max(ends[1].len()) } else { 0 };
    Some(Box::new(numbers.map(move |number| format!("{number:0width$}"))))
}
