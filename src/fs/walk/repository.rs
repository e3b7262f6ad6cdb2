//! What a git repository and its user say about ignoring: `core.ignoreCase`, `core.excludesFile` and
//! `info/exclude`. A failure has the absolute path of the file.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use gix_config::file::includes::{self, conditional};
use gix_config::file::{Metadata, init};
use gix_config::path::interpolate;
use gix_config::{File as Config, Source};
use parking_lot::Mutex;

use super::gitignore::Rules;
use crate::fs::contents;
use crate::fs::directory::open_file;
use crate::fs::failure::Failure;

pub const MARKER: &str = ".git";

/// Where git looks outside the repository. JavaScript works it out, since `getenv` on another thread can
/// crash while a program assigns to `process.env`.
pub struct GitEnvironment {
    pub home: Option<PathBuf>,
    /// Each overrides those before it.
    pub configs: Vec<PathBuf>,
    /// The default of `core.excludesFile`.
    pub excludes_file: Option<PathBuf>,
}

pub struct Repository<'a> {
    top: &'a Path,
    /// The git directory of this work tree.
    own: PathBuf,
    /// The git directory that it shares with the repository's other work trees.
    common: PathBuf,
}

impl<'a> Repository<'a> {
    /// `None` if `top` is not the top of a work tree.
    pub fn at(top: &'a Path) -> Result<Option<Self>, Failure> {
        let mut own = top.join(MARKER);
        // In a submodule or a linked work tree, `.git` is a file that says where the directory is.
        if let Some(path) = read_line(&own, "gitdir:")? {
            own = top.join(path);
        }
        if own.join("HEAD").symlink_metadata().is_err() {
            return Ok(None);
        }
        let common = own.join(read_line(&own.join("commondir"), "")?.unwrap_or_default());
        Ok(Some(Self { top, own, common }))
    }

    /// The rules that hold at the top, before any `.gitignore`.
    pub fn rules(&self, git: &GitEnvironment) -> Result<Rules, Failure> {
        let paths = interpolate::Context {
            git_install_dir: None,
            home_dir: git.home.as_deref(),
            home_for_user: Some(home_for_user),
        };
        let config = self.config(git, paths)?;
        let failed = |error| config_failure(&error, &self.common.join("config"));
        let ignores_case = config.boolean("core.ignoreCase").map_err(failed)?;
        let excludes_file = match config.path("core.excludesFile") {
            Some(path) if path.is_empty() => None,
            Some(path) => Some(path.interpolate(paths).map_err(failed)?),
            None => git.excludes_file.clone(),
        };
        let mut rules = Rules::new(ignores_case.unwrap_or(false));
        for file in excludes_file.into_iter().chain([self.common.join("info/exclude")]) {
            add_file(&mut rules, &self.top.join(file), self.top)?;
        }
        Ok(rules)
    }

    fn config(&self, git: &GitEnvironment, paths: interpolate::Context) -> Result<Config, Failure> {
        let branch = read_line(&self.own.join("HEAD"), "ref:")?;
        let branch_name = branch.as_deref().and_then(|name| name.try_into().ok());
        let conditions = conditional::Context { git_dir: Some(&self.own), branch_name };
        let includes = includes::Options::follow(paths, conditions);
        let options = init::Options { includes, lossy: true, ..Default::default() };
        let add = |config: &mut Config, path: &Path| {
            let Some(mut text) = read(path)? else { return Ok(()) };
            Config::from_bytes_owned(&mut text, Metadata::from(Source::Local).at(path), options)
                .and_then(|more| config.append(more).map(drop))
                .map_err(|error| config_failure(&error, path))
        };
        let mut config = Config::default();
        for path in git.configs.iter().chain([&self.common.join("config")]) {
            add(&mut config, &self.top.join(path))?;
        }
        if matches!(config.boolean("extensions.worktreeConfig"), Ok(Some(true))) {
            add(&mut config, &self.own.join("config.worktree"))?;
        }
        Ok(config)
    }
}

/// Adds the patterns in `file`, if there is one, as starting from `base`.
pub fn add_file(rules: &mut Rules, file: &Path, base: &Path) -> Result<(), Failure> {
    let Some(text) = read(file)? else { return Ok(()) };
    rules.add(&text, base).map_err(|error| Failure::of("read")(error).at(file))
}

/// As git does, it passes over a file that is missing or denied. Only a regular file is opened, since
/// opening a FIFO would take its writer's data.
fn read(path: &Path) -> Result<Option<Vec<u8>>, Failure> {
    if !path.is_file() {
        return Ok(None);
    }
    match open_file(path).and_then(|file| contents::read(file, 0)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
        outcome => outcome.map(Some).map_err(|error| Failure::of("open")(error).at(path)),
    }
}

/// What follows `prefix` in a file of one line.
fn read_line(path: &Path, prefix: &str) -> Result<Option<String>, Failure> {
    let value =
        |bytes: Vec<u8>| Some(String::from_utf8_lossy(&bytes).strip_prefix(prefix)?.trim().into());
    Ok(read(path)?.and_then(value))
}

/// The crate's own lookup uses `getpwnam`, which one thread at a time may call.
fn home_for_user(name: &str) -> Option<PathBuf> {
    static LOOKUP: Mutex<()> = Mutex::new(());
    let _guard = LOOKUP.lock();
    interpolate::home_for_user(name)
}

/// The system's error is kept if there is one, since a lack of descriptors is waited out.
fn config_failure(error: &gix_error::Error, path: &Path) -> Failure {
    let number = error.downcast_any_ref::<io::Error>().and_then(io::Error::raw_os_error);
    let invalid =
        || io::Error::other(format!("git's config is not valid ({})", error.probable_cause()));
    Failure::of("read")(number.map_or_else(invalid, io::Error::from_raw_os_error)).at(path)
}
