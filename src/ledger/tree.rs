//! One session as a tree of agents, with where each agent's setting came from.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::{Coverage, Ledger, Selection};
use crate::catalog::Tier;
use crate::model::decision::{Ruling, Rulings, StoppedCall};
use crate::model::{Agent, Conditions, History, Kind, SpawnRequest, Tally, Thread};

#[derive(Debug, Serialize)]
pub struct Tree {
    pub agent: Agent,
    pub project: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub repo: String,
    pub branch: Option<String>,
    pub root: Node,
    /// What the root's own count leaves out, which is the total that Codex prints.
    pub hidden: Tally,
    /// `hidden` as a share of the session's tokens.
    pub hidden_share: Option<f64>,
    /// The calls that the hook bounced or refused.
    pub stopped: Vec<StoppedCall>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

#[derive(Debug, Serialize)]
pub struct Node {
    pub thread: String,
    pub path: String,
    pub kind: Kind,
    pub role: Option<String>,
    /// What a child began on, and what any other thread last ran on. `None` if the log is missing.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub tier: Tier,
    /// What else its requests ran on: settings, each with its tier where that differs.
    pub other_settings: BTreeSet<String>,
    /// `None` for a thread that no model asked for.
    pub model_source: Option<LoggedSource>,
    pub effort_source: Option<LoggedSource>,
    /// The arguments of that call, before any hook.
    pub asked: Option<SpawnRequest>,
    pub history: History,
    pub started: Option<Timestamp>,
    /// The time at work, without the pauses between turns.
    pub duration_seconds: f64,
    pub own: Tally,
    pub total: Tally,
    pub children: Vec<Node>,
}

/// Where a child's model or effort came from, as far as logs can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LoggedSource {
    /// The spawn asked for it.
    Asked,
    /// Nothing was asked, and it is the parent's.
    Inherited,
    /// Nothing was asked, and it came from a preset, a hook or a default.
    Default,
    /// Something else was asked.
    Overridden,
    /// The parent's log does not have the call.
    Unknown,
}

impl LoggedSource {
    fn of(asked: Option<&str>, got_it: impl Fn(&str) -> bool, parents: Option<&str>) -> Self {
        match asked {
            Some(asked) if got_it(asked) => Self::Asked,
            Some(_) => Self::Overridden,
            None if parents.is_some_and(got_it) => Self::Inherited,
            None => Self::Default,
        }
    }
}

impl Thread {
    /// Where a spawned child's model and effort came from.
    pub fn sources(&self) -> Option<(LoggedSource, LoggedSource)> {
        let Some((spawn, got)) = self.spawn.as_ref().zip(self.first_conditions.as_ref()) else {
            return self
                .is_spawned
                .then_some((LoggedSource::Unknown, LoggedSource::Unknown));
        };
        let asked = &spawn.request;
        // Choosing a model resets the effort, even to one that happens to be the parent's.
        // Claude Code keeps the effort whenever the child runs on the parent's model.
        let can_inherit = match self.agent {
            Agent::Codex => asked.model.is_none(),
            Agent::Claude => got.model() == spawn.parent.model(),
        };
        let inheritable_effort = can_inherit.then(|| spawn.parent.effort());
        Some((
            LoggedSource::of(
                asked.model.as_deref(),
                |model| got.has_model(model),
                Some(spawn.parent.model()),
            ),
            LoggedSource::of(
                asked.effort.as_deref(),
                |effort| effort == got.effort(),
                inheritable_effort,
            ),
        ))
    }
}

impl Ledger {
    /// The hook's ruling on the spawn that started `child`.
    pub fn ruling_on<'a>(&self, child: &Thread, rulings: &'a Rulings) -> Option<&'a Ruling> {
        let parent = self.parent(child).filter(|_| child.is_spawned)?;
        rulings.of_child(&self.root(child).id, parent, child)
    }
}

impl Tree {
    pub fn new(
        selection: Selection<'_>,
        root: &Thread,
        title: Option<String>,
        coverage: Coverage,
        rulings: &Rulings,
    ) -> Self {
        let requests = selection.ledger.family(root).flat_map(|thread| {
            let is_hidden = move |request: &&crate::model::Request| {
                !thread.is_root() || request.is_outside_total
            };
            selection.requests_of(thread).iter().filter(is_hidden)
        });
        let hidden: Tally = requests.sum();
        let node = Node::new(selection, root, rulings);
        let all_tokens = node.total.tokens.total();
        Self {
            agent: root.agent,
            project: selection.project(root).to_owned(),
            hidden_share: (all_tokens > 0)
                .then(|| hidden.tokens.total() as f64 / all_tokens as f64),
            hidden,
            stopped: rulings.stopped(&root.id),
            root: node,
            title,
            repo: root.project.repo.to_string(),
            branch: root.branch.clone(),
            coverage,
        }
    }
}

impl Node {
    pub fn new(selection: Selection<'_>, thread: &Thread, rulings: &Rulings) -> Self {
        let children: Vec<Self> = selection
            .ledger
            .children(thread)
            .map(|child| Self::new(selection, child, rulings))
            .collect();
        let requests = &thread.requests[selection.positions(thread)];
        let own: Tally = requests.iter().sum();
        let conditions = if thread.is_spawned {
            thread.first_conditions.as_deref()
        } else {
            thread.last_conditions()
        };

        let others = requests
            .iter()
            .filter(|request| request.kind == thread.kind)
            .filter_map(|request| difference(&request.conditions, conditions?));
        // The log has the call as it was before the hook, whose choice may equal the parent's value.
        let ruling = selection.ledger.ruling_on(thread, rulings);
        let is_rewritten = ruling.is_some_and(|ruling| ruling.given.is_some());
        let after_hook = |source| match source {
            LoggedSource::Inherited if is_rewritten => LoggedSource::Default,
            other => other,
        };
        let sources = thread.sources();
        let (model_source, effort_source) =
            (sources.map(|(model, effort)| (after_hook(model), after_hook(effort)))).unzip();
        Self {
            thread: thread.id.clone(),
            path: thread.path.clone(),
            kind: thread.kind,
            role: thread.role.clone(),
            model: conditions.map(|conditions| conditions.model().to_owned()),
            effort: conditions.map(|conditions| conditions.effort().to_owned()),
            tier: conditions.map(Conditions::tier).unwrap_or_default(),
            other_settings: others.collect(),
            model_source,
            effort_source,
            asked: thread.spawn.as_ref().map(|spawn| spawn.request.clone()),
            history: thread.history,
            started: thread.started(),
            duration_seconds: thread.duration().as_secs_f64(),
            total: children
                .iter()
                .map(|child| &child.total)
                .chain([&own])
                .sum(),
            own,
            children,
        }
    }
}

/// What a request `ran` on, unless that is what its agent's row has `shown`.
fn difference(ran: &Conditions, shown: &Conditions) -> Option<String> {
    if ran.tier() != shown.tier() {
        return Some(format!("{} ({})", ran.setting(), ran.tier()));
    }
    let is_same = (ran.model(), ran.effort()) == (shown.model(), shown.effort());
    (!is_same).then(|| ran.setting().to_string())
}
