//! What the user should know after `apply` or `remove`.

use std::fmt;
use std::path::PathBuf;

use crate::agents::codex::spawn;
use crate::catalog::models::Models;
use crate::catalog::thousands;
use crate::model::{Agent, AgentChoice};
use crate::policy::Policy;
use crate::sys::text::Place;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    Invites(Agent),
    OnlyRoutes(Agent),
    ImportsAgentsFile,
    UsesRulesFile(PathBuf),
    DependsOnUser,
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
    /// The profile that uses another provider.
    NoSubagentDefaults(String),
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
    Footer,
    PluginStillOn,
    HookTrusted,
    Restart(AgentChoice),
}

impl Notice {
    pub(super) fn on_invite(policy: &Policy, agent: Agent) -> Self {
        match policy.invite {
            true => Self::Invites(agent),
            false => Self::OnlyRoutes(agent),
        }
    }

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

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invites(agent) => write!(
                f,
                "The routing table asks {agent} to use subagents, also in unattended runs. To use \
                 them only when you ask, set `invite = false` in the policy.",
            ),
            Self::PluginStillOn => f.write_str(
                "The Codex plugin's hook may still enforce the policy. To stop that too, set \
                 `mode = \"off\"` under `[enforce]`, or remove the plugin.",
            ),
            Self::OnlyRoutes(agent) => write!(
                f,
                "The routing table does not ask {agent} to use subagents. To have it ask, set \
                 `invite = true` in the policy.",
            ),
            Self::ImportsAgentsFile => f.write_str(
                "CLAUDE.md imports AGENTS.md, because Claude Code stops reading AGENTS.md files \
                 once a project has a CLAUDE.md.",
            ),
            Self::UsesRulesFile(file) => write!(
                f,
                "Codex reads your CLAUDE.md too, so the routing table for Claude Code is in {}.",
                file.display()
            ),
            Self::DependsOnUser => f.write_str(
                "The project's policy takes routes or its fallback from your own, so a teammate's \
                 `apply` would write other files. Put them in the project's policy to share them.",
            ),
            Self::Overruled { key, place } => write!(
                f,
                "`{key}` at {place} is ignored: a project can only tighten your own [enforce] table."
            ),
            Self::BeyondBudget { file, end, budget } => write!(
                f,
                "Codex stops reading {} after {} bytes, and the routing table ends at {}. Move it up, \
                 with its markers, or raise `project_doc_max_bytes`.",
                file.display(),
                thousands(budget),
                thousands(end),
            ),
            Self::ClaudeReadsIt => f.write_str(
                "CLAUDE.md is a link to the same file, so Claude Code also reads the routing table. \
                 Its heading says that it is for Codex.",
            ),
            Self::NoSubagentDefaults(profile) => write!(
                f,
                "`codex --profile {profile}` uses another provider, so config.toml gets no default model for \
                 subagents (`subagent_defaults = false` in the policy). The hook alone routes them."
            ),
            Self::DefaultPreset(place) => write!(
                f,
                "The preset `default` at {place} overrides the route of any spawn without an \
                 `agent_type`, so the hook will refuse those spawns. Rename it, or use `--presets`."
            ),
            Self::EditedPreset(file) => {
                write!(
                    f,
                    "{} is kept, because it was edited after spawnwise wrote it.",
                    file.display()
                )
            }
            Self::EditSetAside { preset, copy } => write!(
                f,
                "{} was edited after spawnwise wrote it. Before it is replaced, that version is saved as {}.",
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
            Self::Footer => f.write_str("Codex's footer will show the `status` line. The custom footer is experimental in Codex."),
            Self::HookTrusted => f.write_str("Codex now trusts the hook."),
            Self::Restart(agents) => write!(
                f,
                "Restart any running {}: it reads these files only when it starts.",
                match agents {
                    AgentChoice::Codex => "Codex",
                    AgentChoice::Claude => "Claude Code",
                    AgentChoice::All => "agent",
                }
            ),
        }
    }
}
