//! What a git repository itself says about ignoring: `core.ignoreCase`, and `info/exclude`.

use std::fs;
use std::path::{Path, PathBuf};

use super::gitignore::Rules;

pub const MARKER: &str = ".git";

/// The rules that hold at the top of a repository, or `None` if `top` is not the top of one. A file
/// that cannot be read sets nothing.
pub fn rules_at(top: &Path) -> Option<Rules> {
    let git = git_directory(top)?;
    let mut rules =
        Rules::new(read(&git.join("config")).is_some_and(|config| ignores_case(&config)));
    if let Some(text) = read(&git.join("info/exclude")) {
        _ = rules.add(text.as_bytes(), top);
    }
    Some(rules)
}

/// In a submodule or a linked work tree, `.git` is a file that says where the directory is.
fn git_directory(top: &Path) -> Option<PathBuf> {
    let marker = top.join(MARKER);
    let own = match read(&marker) {
        Some(text) => top.join(text.strip_prefix("gitdir:")?.trim()),
        None => marker,
    };
    own.join("HEAD").symlink_metadata().ok()?;
    Some(read(&own.join("commondir")).map_or(own.clone(), |common| own.join(common.trim())))
}

/// Only a regular file is opened, since opening a FIFO would block.
fn read(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| fs::read(path).ok())??;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

fn ignores_case(config: &str) -> bool {
    let (mut is_in_core, mut ignores_case) = (false, false);
    for line in config.to_ascii_lowercase().lines() {
        let mut line = line.split(['#', ';']).next().unwrap_or_default().trim();
        if let Some((section, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']'))
        {
            (is_in_core, line) = (section == "core", rest);
        }
        let (key, value) = line.split_once('=').unwrap_or((line, "true"));
        if is_in_core && key.trim() == "ignorecase" {
            ignores_case =
                !["false", "no", "off", "0", ""].contains(&value.trim().trim_matches('"'));
        }
    }
    ignores_case
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_setting_in_the_core_section_counts() {
        let configs = [
            ("[core]\r\n\tignorecase = true\r\n", true),
            ("[Core] IgnoreCase ; a comment", true),
            ("[core]\nignorecase = true\n[core]\nignorecase = \"off\"", false),
            ("[core \"other\"]\nignorecase = true\n[core]\n# ignorecase = true", false),
        ];
        for (config, expected) in configs {
            assert_eq!(super::ignores_case(config), expected, "{config}");
        }
    }
}
