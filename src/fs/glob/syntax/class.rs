//! Character classes: `[a-z]`, `[^a]` and `[[:digit:]]`.

use super::{Parsed, Parser, escape};

impl Parser<'_> {
    pub(super) fn class(&mut self) -> Parsed {
        const UNCLOSED: &str = "it has an unclosed character class. Write `\\[` for a `[`";
        if self.rest.starts_with('!') {
            return Err("tools disagree on `[!…]`. Write `[^…]`, or `[\\!…]` for a `!`");
        }
        let (start, is_negated) = (self.rest, self.skip("^"));
        let mut members = String::new();
        while members.is_empty() || !self.skip("]") {
            if let Some((name, rest)) =
                self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]"))
            {
                let names = "alnum alpha blank digit lower upper word xdigit";
                names
                    .split(' ')
                    .find(|&known| known == name && !is_negated)
                    .ok_or("that `[:class:]` is not supported, and none is after `[^`")?;
                members.push_str(&format!("[:{name}:]"));
                self.rest = rest;
                continue;
            }
            let low = self.member().ok_or(UNCLOSED)?;
            let is_range = !self.rest.starts_with("-]") && self.skip("-");
            let high = if is_range { self.member().ok_or(UNCLOSED)? } else { low };
            if low > high || high > '\u{ffff}' || (!is_negated && (low..=high).contains(&'/')) {
                return Err(
                    "a character class must not hold a `/`, a backward range, or a character beyond U+FFFF",
                );
            }
            members.push_str(&format!(r"\x{{{:x}}}-\x{{{:x}}}", u32::from(low), u32::from(high)));
        }
        let inner = &start[..start.len() - self.rest.len() - 1];
        let class = if is_negated { format!(r"[^{members}/\x00]") } else { format!("[{members}]") };
        if inner.contains(['-', '*', '+', '?', '.', '^', '$', '{', '}', '(', '|', ')', '[', ']']) {
            self.regex.push_str(&class);
        } else if inner.contains('\\') {
            return Err("`\\` in a character class needs a range beside it. Use `{a,b}`");
        } else {
            // A class of plain characters also matches its own text, so `[id].js` finds that file.
            self.regex.push_str(&format!(r"(?:{class}|\[{}\])", escape(inner)));
        }
        Ok(())
    }

    fn member(&mut self) -> Option<char> {
        match self.take()? {
            '\\' => self.take().filter(|next| next.is_ascii_punctuation() && *next != '\\'),
            member => Some(member),
        }
    }
}
