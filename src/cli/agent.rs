//! Which agents' logs a report reads.

use super::Context;
use crate::agents::Home;
use crate::agents::codex::config::Config;
use crate::model::{Agent, AgentChoice};
use crate::policy::Scope;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct AgentArg {
    /// Whose logs to read [default: your own policy's `agent`; else codex, or claude if there is no Codex home]
    #[arg(long, value_name = "AGENT")]
    pub agent: Option<AgentChoice>,
}

/// The homes whose logs a command reads.
#[derive(Clone, Debug)]
pub struct LogHomes {
    pub homes: Vec<Home>,
    /// All are the user's own, so the history of their deleted logs and the user's imports count too.
    pub with_history: bool,
    /// An agent that has logs too, and that the user did not choose to leave out.
    pub left_out: Option<Agent>,
}

impl AgentArg {
    pub fn homes(self, context: &Context) -> LogHomes {
        if let Some(choice) = self.agent.or_else(|| of_named_home(context)) {
            return LogHomes::of(choice, context);
        }
        let choice = of_users_policy(context).unwrap_or_else(|| match has_only_claude(context) {
            true => AgentChoice::Claude,
            false => AgentChoice::Codex,
        });
        let has_logs = |home: &&Home| home.log_folders().iter().any(|folder| folder.is_dir());
        let all = LogHomes::of(AgentChoice::All, context).homes;
        let mut with_logs = all.iter().filter(has_logs).map(Home::agent);
        LogHomes {
            left_out: with_logs.find(|agent| !choice.includes(*agent)),
            ..LogHomes::of(choice, context)
        }
    }
}

impl LogHomes {
    pub fn of(choice: AgentChoice, context: &Context) -> Self {
        let codex = context.homes().iter().cloned().map(Home::from);
        let mut homes = Vec::from_iter(codex.chain([context.claude_home().into()]));
        homes.retain(|home| choice.includes(home.agent()));
        let is_own = |home: &Home| match home.agent() {
            Agent::Codex => context.is_own_home,
            Agent::Claude => !context.has_named_claude_home(),
        };
        Self {
            with_history: homes.iter().all(is_own),
            homes,
            left_out: None,
        }
    }
}

/// The agents that `check`, `probe` and `explain` are about, unless a flag names them.
pub fn of_setup(config: &Config, context: &Context) -> AgentChoice {
    let scope = Scope::nearest(config);
    let has_codex_files = scope.has_policy(config) || Scope::Project.folder(config).exists();
    match !has_codex_files && has_only_claude(context) {
        true => AgentChoice::Claude,
        false => scope.agents(config),
    }
}

fn has_only_claude(context: &Context) -> bool {
    context.is_own_home && !context.home().is_in_use() && context.claude_home().path().is_dir()
}

/// A named folder is often somebody else's, so it is not mixed with the user's own logs unasked.
pub fn of_named_home(context: &Context) -> Option<AgentChoice> {
    match (!context.is_own_home, context.has_named_claude_home()) {
        (true, false) => Some(AgentChoice::Codex),
        (false, true) => Some(AgentChoice::Claude),
        _ => None,
    }
}

/// A project's policy has no say, because a teammate's commit must not change a script's totals.
fn of_users_policy(context: &Context) -> Option<AgentChoice> {
    let config = Config::load(context.home(), &context.folder).ok()?;
    Scope::User.stated_agents(&config)
}
