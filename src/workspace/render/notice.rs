//! What the user should know after `apply` or `remove`.

use std::fmt;
use std::path::PathBuf;

use super::{hook_entry, trust};
use crate::agents::codex::config::{Config, Trust};
use crate::agents::codex::hooks::HookStatus;
use crate::agents::codex::spawn;
use crate::catalog::models::Models;
use crate::catalog::thousands;
use crate::policy::{Policy, Scope};
use crate::sys::text::Place;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    Invites,
    OnlyRoutes,
    LeansOnUser,
    Overruled {
        key: &'static str,
        place: Place,
    },
    BeyondBudget {
        file: PathBuf,
        end: usize,
        budget: usize,
    },
    ClaudeReadsIt,
    DefaultPreset(Place),
    EditedPreset(PathBuf),
    EditSetAside {
        preset: PathBuf,
        copy: PathBuf,
    },
    UnhonouredCount {
        route: String,
        version: String,
    },
    Placeholder(PathBuf),
    ProjectUntrusted,
    HookUntrusted(Scope),
    HookDisabled,
    HookInMainCheckout(PathBuf),
    NotOnPath,
    HookTrusted,
    Restart,
}

impl Notice {
    /// One for each route that allows a number of turns, if this Codex cannot fork that few.
    pub fn unhonoured_counts(policy: &Policy, models: &Models) -> impl Iterator<Item = Self> {
        let version = models.source.version();
        let routes = policy
            .routes_with_turn_counts()
            .filter(|_| spawn::counts_fork_all(version));
        routes.map(|route| Self::UnhonouredCount {
            route: route.name.clone(),
            version: version.to_owned(),
        })
    }
}

/// What keeps the files of `scope` from taking effect, once they are written.
pub fn obstacles(config: &Config, scope: Scope) -> Vec<Notice> {
    let mut notices = Vec::new();
    if scope == Scope::Project && config.trust != Trust::Trusted {
        notices.push(Notice::ProjectUntrusted);
    }
    match trust::our_hook(config, scope) {
        Some(hook) if hook.status == HookStatus::Disabled => notices.push(Notice::HookDisabled),
        Some(hook) if hook.is_approved => {}
        Some(_) => notices.push(Notice::HookUntrusted(scope)),
        None => notices.extend(
            config
                .project
                .main_checkout
                .clone()
                .map(Notice::HookInMainCheckout),
        ),
    }
    if which::which(hook_entry::PROGRAM).is_err() {
        notices.push(Notice::NotOnPath);
    }
    notices
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invites => f.write_str(
                "The block asks Codex to delegate, in unattended `codex exec` runs too. To route \
                 only what you ask for, set `invite = false` in the policy.",
            ),
            Self::OnlyRoutes => f.write_str(
                "Codex takes a routing table as a request to delegate, unattended runs included. \
                 With `invite = false`, the block tells it that this one is not.",
            ),
            Self::LeansOnUser => f.write_str(
                "The project's policy takes routes or its fallback from your own, so a teammate's \
                 `apply` would write other files. Put them in the project's policy to share them.",
            ),
            Self::Overruled { key, place } => write!(
                f,
                "`{key}` at {place} is ignored: a project can only tighten your own [enforce] table."
            ),
            Self::BeyondBudget { file, end, budget } => write!(
                f,
                "Codex cuts {} off after {} bytes, and the block ends at {}. Move the block up, \
                 with its markers, or raise `project_doc_max_bytes`.",
                file.display(),
                thousands(budget),
                thousands(end),
            ),
            Self::ClaudeReadsIt => f.write_str(
                "CLAUDE.md is a link to the same file, so Claude Code sees the block too. Its \
                 heading says that it is for Codex.",
            ),
            Self::DefaultPreset(place) => write!(
                f,
                "The preset `default` at {place} overrides the route of any spawn without an \
                 `agent_type`, so the hook will send those back. Rename it, or use `--presets`."
            ),
            Self::EditedPreset(file) => {
                write!(
                    f,
                    "{} stays, because it was edited after we wrote it.",
                    file.display()
                )
            }
            Self::EditSetAside { preset, copy } => write!(
                f,
                "{} was edited after we wrote it. Before it is replaced, that version is saved as {}.",
                preset.display(),
                copy.display()
            ),
            Self::UnhonouredCount { route, version } => write!(
                f,
                "Codex {version} forks the whole conversation when given a number of turns, so the \
                 hook allows `{route}` no history. Set its `fork_turns` to \"none\" or \"all\"."
            ),
            Self::Placeholder(file) => write!(
                f,
                "An empty entry stays in {}: Codex trusts the hooks after it by their position.",
                file.display()
            ),
            Self::ProjectUntrusted => f.write_str(
                "Codex treats this project as untrusted and ignores its `.codex/`, so nothing is \
                 enforced yet. Start `codex` here and trust the folder.",
            ),
            Self::HookUntrusted(scope) => write!(
                f,
                "Codex runs only trusted hooks, so nothing is enforced yet. Run \
                 `spawnwise apply{} --trust-hook`, or trust it with `/hooks` in Codex.",
                scope.flag()
            ),
            Self::HookDisabled => f.write_str(
                "The hook is switched off, so nothing is enforced. Switch it on with `/hooks` in \
                 Codex, and take any `features.hooks = false` out of config.toml.",
            ),
            Self::HookInMainCheckout(main) => write!(
                f,
                "A git worktree takes its hooks from the main checkout. Nothing is enforced until \
                 {} has this one too.",
                main.display()
            ),
            Self::NotOnPath => f.write_str(
                "`spawnwise` is not on PATH, and Codex skips a hook that it cannot start without a \
                 word. Add this program's folder to PATH.",
            ),
            Self::HookTrusted => f.write_str("Codex now trusts the hook."),
            Self::Restart => {
                f.write_str("Restart any Codex that is running: it reads these files at its start.")
            }
        }
    }
}
