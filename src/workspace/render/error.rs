//! Why a policy cannot be rendered. Every one of these is found before anything is written.

use std::path::PathBuf;

use crate::agents::codex::app_server::AppServerError;
use crate::error::Hinted;
use crate::policy::{PolicyError, Scope};
use crate::sys::edit::EditError;
use crate::sys::text::{self, Place};

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Read(#[from] text::Error),
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error(transparent)]
    Trust(#[from] AppServerError),
    #[error("there is no policy at {}", path.display())]
    NoPolicy { path: PathBuf, scope: Scope },
    #[error("{0}: the markers of the spawnwise block are damaged")]
    DamagedMarkers(Place),
    #[error("{} ends inside a code fence, which would swallow the block", .0.display())]
    OpenFence(PathBuf),
    #[error(
        "{} Claude Code's CLAUDE.md, so rules leak both ways: Claude Code would read our routes, \
         and Codex takes what the file says about delegating as a request to spawn, even in \
         unattended runs",
        match link { Some(link) => format!("{} is a link to", link.display()), None => "Codex falls back to".to_owned() }
    )]
    SharedWithClaude { link: Option<PathBuf> },
    #[error("{} is a preset that spawnwise did not write, and the route `{route}` needs its place", file.display())]
    ForeignPreset { file: PathBuf, route: String },
    #[error("{place}: `{key}` cannot be set in an inline table, or over a value of several lines")]
    UnsupportedToml { place: Place, key: &'static str },
    #[error("{0}: Codex would rewrite this inline table to store its trust in the hook")]
    InlineTrust(Place),
    #[error("{} begins with a byte-order mark, so Codex runs none of its hooks", .0.display())]
    HooksWithBom(PathBuf),
    #[error(
        "Codex {0} has no custom footer; that is an experimental feature of Codex 0.171 and later"
    )]
    NoFooter(String),
}

impl Hinted for RenderError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Policy(error) => return error.hint(),
            Self::Read(error) => return error.hint(),
            Self::Edit(error) => return error.hint(),
            Self::Trust(error) => return error.hint(),
            Self::NoPolicy {
                scope: Scope::Project,
                ..
            } => "write one with `spawnwise init`",
            Self::NoPolicy {
                scope: Scope::User, ..
            } => "write one with `spawnwise init --global`",
            Self::DamagedMarkers(_) => {
                "leave one `spawnwise:begin` line before the block and one \
                 `spawnwise:end` line after it, or delete the block with its markers"
            }
            Self::OpenFence(_) => "close the fence, then run the command again",
            Self::SharedWithClaude { .. } => {
                "make AGENTS.md a file of its own with the rules that both tools share; begin \
                 CLAUDE.md with `@AGENTS.md`, and keep Claude Code's delegation rules below that"
            }
            Self::ForeignPreset { .. } => "rename that preset and its file, or rename the route",
            Self::UnsupportedToml { .. } => "write the table under a [header], with one key a line",
            Self::InlineTrust(_) => {
                "write the table under a [header], or run `spawnwise apply` alone and trust the \
                 hook with `/hooks` in Codex"
            }
            Self::NoFooter(_) => "update Codex, or leave out --footer",
            Self::HooksWithBom(_) => "save it again as UTF-8 without one",
        };
        Some(hint.to_owned())
    }
}
