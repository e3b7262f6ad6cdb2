//! What the system says of an entry.

use std::time::SystemTime;

/// The value is the entry's letter in a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    File = b'f',
    Directory = b'd',
    Symlink = b's',
    Other = b'o',
}

/// Tells one directory from another.
#[derive(PartialEq, Eq)]
pub struct Identity {
    /// The device and the inode.
    pub inode: (u64, u64),
    /// Tells a directory from a later one that reuses its inode. It is no proof of a change, since an
    /// overlay file system makes a directory anew at the first write to it.
    pub created: Option<SystemTime>,
}

#[derive(Clone, Copy)]
pub struct Metadata {
    pub kind: Kind,
    pub size: u64,
    /// The device and the inode.
    pub inode: (u64, u64),
    pub blocks: u64,
    pub modified_ms: f64,
    pub changed_ms: f64,
    pub mode: u32,
    pub links: u64,
}

impl Metadata {
    /// In the order that `lib/fs/entries.js` reads them.
    pub fn numbers(&self) -> [f64; 8] {
        let (device, inode) = self.inode;
        let [size, blocks, device, inode, links] =
            [self.size, self.blocks, device, inode, self.links].map(|number| number as f64);
        [size, blocks, self.modified_ms, self.changed_ms, self.mode.into(), device, inode, links]
    }
}
