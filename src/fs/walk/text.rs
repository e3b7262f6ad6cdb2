//! Does the slow part of decoding UTF-8 on a worker, so that JavaScript only copies.

use encoding_rs::mem::convert_utf8_to_utf16;

/// Converting briefly takes five times the file's size, so a larger one is left to Node.
const MAX_CONVERTED: usize = 32 << 20;

#[derive(Clone, Copy)]
pub enum Form {
    /// As in the file.
    Raw,
    Ascii,
    Utf16,
}

/// Also returns the bytes that take the place of `data`, if it was converted. What is not valid is
/// replaced by the WHATWG rule, which is Node's too.
pub fn prepare(data: &[u8]) -> (Form, Option<Vec<u8>>) {
    if data.is_ascii() {
        return (Form::Ascii, None);
    } else if data.len() > MAX_CONVERTED {
        return (Form::Raw, None);
    }
    let mut units = vec![0; data.len() + 1];
    let length = convert_utf8_to_utf16(data, &mut units);
    (Form::Utf16, Some(units[..length].iter().flat_map(|unit| unit.to_le_bytes()).collect()))
}
