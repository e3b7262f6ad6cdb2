//! A path as globs are matched against it.

use std::ffi::OsStr;
use std::path::Path;

/// Ends the subject of a directory. No name can contain it.
pub const DIRECTORY_MARK: char = '\0';

/// JavaScript sees a character beyond U+FFFF as two, and so does picomatch's `?`. Each half is given a
/// character of its own here.
pub fn units(character: char) -> impl Iterator<Item = char> {
    let mut halves = [0; 2];
    let count = character.encode_utf16(&mut halves).len();
    let unit =
        move |half: u16| char::from_u32(u32::from(half) + if count == 2 { 0x10_0000 } else { 0 });
    halves.into_iter().take(count).filter_map(unit)
}

/// The path from the root, with `/` between its parts, of each entry of one directory in turn.
pub struct Subject {
    text: String,
    directory_length: usize,
}

impl Subject {
    pub fn under(directory: &Path) -> Self {
        let mut subject = Self { text: String::new(), directory_length: 0 };
        for name in directory {
            subject.push(name);
            subject.text.push('/');
        }
        Self { directory_length: subject.text.len(), ..subject }
    }

    pub fn named(&mut self, name: &OsStr, is_directory: bool) -> &str {
        self.text.truncate(self.directory_length);
        self.push(name);
        self.text.extend(is_directory.then_some(DIRECTORY_MARK));
        &self.text
    }

    fn push(&mut self, name: &OsStr) {
        match name.to_str().filter(|name| name.is_ascii()) {
            Some(ascii) => self.text.push_str(ascii),
            None => self.text.extend(name.to_string_lossy().chars().flat_map(units)),
        }
    }
}
