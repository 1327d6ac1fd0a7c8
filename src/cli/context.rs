//! The shared flags and the environment, checked once for every command.

use std::env;
use std::path::{self, PathBuf};

use etcetera::BaseStrategy;

use super::failure::Failure;
use crate::agents::claude;
use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
use crate::catalog::PriceList;
use crate::catalog::prices::PriceFile;
use crate::sys::text;

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Shared options")]
pub struct SharedArgs {
    /// Codex's home; repeat it to read the logs of several [default: $CODEX_HOME, then ~/.codex]
    #[arg(long, global = true, value_name = "DIR")]
    codex_home: Vec<PathBuf>,
    /// The Codex program [default: `codex` on PATH]
    #[arg(long, global = true, value_name = "PATH")]
    codex: Option<PathBuf>,
    /// Claude Code's home [default: $CLAUDE_CONFIG_DIR, then ~/.claude]
    #[arg(long, global = true, value_name = "DIR")]
    claude_home: Option<PathBuf>,
    /// The Claude Code program [default: `claude` on PATH]
    #[arg(long, global = true, value_name = "PATH")]
    claude: Option<PathBuf>,
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Your own prices and aliases [default: spawnwise-prices.toml in Codex's home]
    #[arg(long, global = true, value_name = "FILE")]
    prices: Option<PathBuf>,
}

/// Where a command runs. Its paths are absolute.
#[derive(Clone, Debug)]
pub struct Context {
    /// The working folder. `-C` has changed the process's own, so relative paths follow it.
    pub folder: PathBuf,
    /// Never empty.
    homes: Vec<Home>,
    /// Whether the home is the user's default one, because no `--codex-home` was given.
    pub is_own_home: bool,
    /// `--codex`, as it was typed.
    pub codex: Option<PathBuf>,
    /// `--claude`, as it was typed.
    pub claude: Option<PathBuf>,
    /// `--claude-home`.
    named_claude_home: Option<claude::Home>,
    own_prices: Option<PathBuf>,
}

impl Context {
    pub fn new(args: SharedArgs) -> Result<Self, Failure> {
        if let Some(folder) = &args.folder {
            env::set_current_dir(folder).map_err(|error| {
                Failure::new(
                    format!("cannot enter {}: {error}", folder.display()),
                    "give -C a folder that exists",
                )
            })?;
        }
        let folder = env::current_dir().map_err(|error| {
            Failure::new(
                format!("cannot tell the working folder: {error}"),
                "change to a folder that exists",
            )
        })?;
        let mut homes = args.codex_home;
        let is_own_home = homes.is_empty();
        if is_own_home {
            homes.push(default_home()?);
        }
        let absolute = |home: PathBuf| path::absolute(&home).unwrap_or(home);
        let homes = homes.into_iter().map(absolute).map(Home::new).collect();
        Ok(Self {
            folder,
            homes,
            is_own_home,
            codex: args.codex,
            claude: args.claude,
            named_claude_home: args.claude_home.map(absolute).map(claude::Home::new),
            own_prices: args.prices,
        })
    }

    /// The home whose settings apply: the first one named.
    pub fn home(&self) -> &Home {
        &self.homes[0]
    }

    /// Every home whose logs are read.
    pub fn homes(&self) -> &[Home] {
        &self.homes
    }

    /// The home whose settings apply to Claude Code.
    pub fn claude_home(&self) -> claude::Home {
        self.named_claude_home.clone().unwrap_or_else(|| {
            let standard = || env::home_dir().unwrap_or_default().join(".claude");
            claude::Home::new(path_variable("CLAUDE_CONFIG_DIR").unwrap_or_else(standard))
        })
    }

    pub fn has_named_claude_home(&self) -> bool {
        self.named_claude_home.is_some()
    }

    /// The root of the project that the user is in.
    pub fn project(&self) -> PathBuf {
        Config::load(self.home(), &self.folder)
            .map_or_else(|_| self.folder.clone(), |config| config.project.root)
    }

    /// The built-in prices, with any that were downloaded and the user's own.
    pub fn prices(&self) -> Result<PriceList, text::Error> {
        let downloaded = text::optional(PriceFile::read(&self.home().downloaded_prices()))?;
        let own = match &self.own_prices {
            Some(named) => Some(PriceFile::read(named)?),
            None => text::optional(PriceFile::read(&self.home().own_prices()))?,
        };
        Ok(PriceList::new(downloaded, own))
    }

    /// The folder of the ledger's database.
    pub fn data_folder(&self) -> Option<PathBuf> {
        let standard = || {
            Some(
                etcetera::choose_base_strategy()
                    .ok()?
                    .data_dir()
                    .join("spawnwise"),
            )
        };
        path_variable("SPAWNWISE_DATA_DIR").or_else(standard)
    }

    /// The folder for data that can be recomputed. It is outside Codex's home, which may be
    /// read-only or belong to another user.
    pub fn cache_folder(&self) -> Option<PathBuf> {
        let standard = || {
            Some(
                etcetera::choose_base_strategy()
                    .ok()?
                    .cache_dir()
                    .join("spawnwise"),
            )
        };
        path_variable("SPAWNWISE_CACHE_DIR").or_else(standard)
    }
}

fn default_home() -> Result<PathBuf, Failure> {
    path_variable("CODEX_HOME")
        .or_else(|| Some(env::home_dir()?.join(".codex")))
        .ok_or_else(|| {
            Failure::new(
                "cannot find your home folder",
                "name Codex's home with --codex-home",
            )
        })
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}
