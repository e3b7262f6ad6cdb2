//! A path as globs are matched against it: UTF-8 from the root, with `/` between its names.
//!
//! The marks are bytes that no name has here.

use std::borrow::Cow;
use std::ffi::OsStr;

/// Ends the subject of a directory.
pub const DIRECTORY_MARK: u8 = 0;

/// Precedes the name of a link that is followed only because a glob spells it out. No wildcard matches
/// the mark, so the other globs of the list do not reach through that link.
pub const LINK_MARK: u8 = 0xff;

/// Stands for a name that is not known. Only `*` and `**` match it.
pub const ANY_NAME: u8 = 0xfe;

/// JavaScript sees a character beyond U+FFFF as two, and so does picomatch's `?`. Each half is given a
/// character of its own here.
pub fn units(character: char) -> impl Iterator<Item = char> {
    let mut halves = [0; 2];
    let count = character.encode_utf16(&mut halves).len();
    let unit =
        move |half: u16| char::from_u32(u32::from(half) + if count == 2 { 0x10_0000 } else { 0 });
    halves.into_iter().take(count).filter_map(unit)
}

/// The subject of each entry of one directory in turn. The default is for the root.
#[derive(Clone, Default)]
pub struct Subject {
    text: Vec<u8>,
    directory_length: usize,
}

impl Subject {
    pub fn set_name(&mut self, name: &OsStr, is_spelled_link: bool) {
        self.text.truncate(self.directory_length);
        self.text.extend(is_spelled_link.then_some(LINK_MARK));
        if name.is_ascii() {
            self.text.extend_from_slice(name.as_encoded_bytes());
        } else {
            self.text
                .extend(name.to_string_lossy().chars().flat_map(units).collect::<String>().bytes());
        }
    }

    /// The subject for the entries of the current one.
    pub fn child(&self) -> Self {
        let text = [&self.text[..], b"/"].concat();
        Self { directory_length: text.len(), text }
    }

    /// Calls `read` with the text, followed by `ending`.
    pub(super) fn with_ending<T>(&mut self, ending: &[u8], read: impl FnOnce(&[u8]) -> T) -> T {
        let length = self.text.len();
        self.text.extend_from_slice(ending);
        let outcome = read(&self.text);
        self.text.truncate(length);
        outcome
    }
}

pub fn without_link_marks(text: &[u8]) -> Cow<'_, [u8]> {
    if text.is_ascii() {
        text.into()
    } else {
        text.iter().copied().filter(|&byte| byte != LINK_MARK).collect()
    }
}
