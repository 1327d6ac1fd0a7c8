//! Requests grouped by any dimensions, or listed one by one.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Coverage, Selection};
use crate::catalog::{Tier, Tokens, Usd};
use crate::model::decision::Rulings;
use crate::model::{Agent, ExactTally, Kind, OWN_PERSON, Request, Tally, Thread};

/// What stands for the role of a thread that ran under no preset, and for a branch outside git.
const NONE: &str = "none";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Dimension {
    Day,
    /// Named by its Monday
    Week,
    Month,
    /// A root thread with all its descendants
    Session,
    /// One agent's conversation
    Thread,
    /// The folder in which the session was started
    Project,
    Model,
    Effort,
    /// The service tier: standard, fast, flex or ultrafast
    Tier,
    /// The preset that a child ran under
    Role,
    /// main, subagent, review, guardian, compaction or advisor
    Kind,
    /// The repository, with all its clones, worktrees and subfolders
    Repo,
    /// The branch on which the session was started
    Branch,
    /// Who served the requests, such as openai or anthropic
    Provider,
    /// Whose ledger it was imported from, or `me`
    Person,
    /// The route that the hook gave a child
    Route,
    /// codex or claude
    Agent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    /// By the dimensions, earliest or alphabetically first
    #[value(alias = "name", alias = "date", alias = "day")]
    Key,
    /// Most expensive first
    #[value(alias = "cost_usd")]
    Cost,
    /// Most tokens first
    #[value(alias = "total_tokens")]
    Tokens,
    /// Most requests first
    Requests,
}

#[derive(Debug, Serialize)]
pub struct Usage {
    pub by: Vec<Dimension>,
    /// Over every row, also those that `--top` leaves out.
    pub totals: Tally,
    pub rows: Vec<UsageRow>,
    pub omitted_rows: usize,
    #[serde(flatten)]
    pub coverage: Coverage,
}

#[derive(Debug, Serialize)]
pub struct UsageRow {
    #[serde(flatten)]
    pub keys: IndexMap<Dimension, String>,
    #[serde(flatten)]
    pub tally: Tally,
    /// What tells a row's session or thread from the others, by the name of its JSON field.
    #[serde(flatten)]
    pub labels: IndexMap<Cow<'static, str>, String>,
}

impl Dimension {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }

    fn value(
        self,
        selection: Selection<'_>,
        thread: &Thread,
        request: &Request,
        day: Date,
        rulings: &Rulings,
    ) -> String {
        let text = match self {
            Self::Day => return day.to_string(),
            Self::Week => {
                let since_monday = day.weekday().to_monday_zero_offset();
                return day
                    .saturating_sub(jiff::Span::new().days(since_monday))
                    .to_string();
            }
            Self::Month => return day.strftime("%Y-%m").to_string(),
            Self::Session => &selection.ledger.root(thread).id,
            Self::Thread => &thread.id,
            Self::Project => &*thread.project.name,
            Self::Model => request.model(),
            Self::Effort => request.effort(),
            Self::Tier => request.tier().name(),
            Self::Role => role(thread),
            Self::Kind => request.kind.name(),
            Self::Repo => &thread.project.repo,
            Self::Branch => branch(thread),
            Self::Provider => provider(thread),
            Self::Person => person(thread),
            Self::Agent => thread.agent.id(),
            Self::Route => {
                let ruling = selection.ledger.ruling_on(thread, rulings);
                ruling
                    .and_then(|ruling| ruling.route.as_deref())
                    .unwrap_or(NONE)
            }
        };
        text.to_owned()
    }
}

fn role(thread: &Thread) -> &str {
    thread.role.as_deref().unwrap_or(NONE)
}

fn branch(thread: &Thread) -> &str {
    thread.branch.as_deref().unwrap_or(NONE)
}

fn provider(thread: &Thread) -> &str {
    thread.provider.as_deref().unwrap_or("unknown")
}

fn person(thread: &Thread) -> &str {
    thread.person.as_deref().unwrap_or(OWN_PERSON)
}

/// A tally for each combination of values that occurs. Those of several selections can be merged.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Groups(HashMap<Vec<String>, Group>);

#[derive(Debug, Serialize, Deserialize)]
struct Group {
    #[serde(with = "ExactTally")]
    tally: Tally,
    labels: Vec<(Cow<'static, str>, String)>,
}

impl Groups {
    pub fn of(selection: Selection<'_>, by: &[Dimension]) -> Self {
        Self::with_routes(selection, by, &Rulings::default())
    }

    /// [`Dimension::Route`] needs the hook's `rulings`.
    pub fn with_routes(selection: Selection<'_>, by: &[Dimension], rulings: &Rulings) -> Self {
        let mut groups = Self::default();
        for thread in selection.ledger.threads() {
            let mut rest = selection.requests_of(thread);
            // Neighbours nearly always have the same values, so those are worked out once for a run.
            while let Some(first) = rest.first() {
                let day_of = |request: &Request| selection.zone().to_datetime(request.at).date();
                let day = day_of(first);
                let same_day = &rest[..rest
                    .partition_point(|request| day_of(request) <= day)
                    .max(1)];
                rest = &rest[same_day.len()..];
                let are_alike = |left: &Request, right: &Request| {
                    left.kind == right.kind && Arc::ptr_eq(&left.conditions, &right.conditions)
                };
                for run in same_day.chunk_by(are_alike) {
                    let values = by
                        .iter()
                        .map(|dimension| dimension.value(selection, thread, &run[0], day, rulings));
                    let group = Group {
                        tally: run.iter().sum(),
                        labels: labels(selection, thread, by),
                    };
                    groups.add(values.collect(), group);
                }
            }
        }
        groups
    }

    pub fn merge(&mut self, other: Self) {
        for (values, group) in other.0 {
            self.add(values, group);
        }
    }

    fn add(&mut self, values: Vec<String>, group: Group) {
        match self.0.entry(values) {
            Entry::Occupied(known) => known.into_mut().tally += group.tally,
            Entry::Vacant(free) => drop(free.insert(group)),
        }
    }

    /// Ties are in the order of their keys.
    pub fn rows(self, by: &[Dimension], order: Order) -> Vec<UsageRow> {
        let mut groups = Vec::from_iter(self.0);
        groups.sort_unstable_by(
            |(left_keys, Group { tally: left, .. }), (right_keys, Group { tally: right, .. })| {
                let by_size = match order {
                    Order::Key => std::cmp::Ordering::Equal,
                    Order::Cost => {
                        (right.cost, right.tokens.total()).cmp(&(left.cost, left.tokens.total()))
                    }
                    Order::Tokens => right.tokens.total().cmp(&left.tokens.total()),
                    Order::Requests => right.requests.cmp(&left.requests),
                };
                by_size.then_with(|| left_keys.cmp(right_keys))
            },
        );
        let row = |(values, group): (Vec<String>, Group)| UsageRow {
            keys: by.iter().copied().zip(values).collect(),
            tally: group.tally,
            labels: group.labels.into_iter().collect(),
        };
        groups.into_iter().map(row).collect()
    }
}

/// What a row of a session or a thread says about it, unless it is grouped by that anyway.
fn labels(
    selection: Selection<'_>,
    thread: &Thread,
    by: &[Dimension],
) -> Vec<(Cow<'static, str>, String)> {
    let by_thread = by.contains(&Dimension::Thread);
    if !by_thread && !by.contains(&Dimension::Session) {
        return Vec::new();
    }
    let labels = [
        (
            Dimension::Session,
            "session",
            selection.ledger.root(thread).id.as_str(),
        ),
        (Dimension::Repo, "repo", &thread.project.repo),
        (Dimension::Branch, "branch", branch(thread)),
    ];
    let labels = labels
        .into_iter()
        .filter(|(dimension, ..)| !by.contains(dimension));
    let path = by_thread.then(|| ("path".into(), thread.path.clone()));
    path.into_iter()
        .chain(labels.map(|(_, name, text)| (name.into(), text.to_owned())))
        .collect()
}

impl UsageRow {
    /// The id of its session, if it is the row of one session or thread.
    pub fn session(&self) -> Option<&str> {
        self.keys
            .get(&Dimension::Session)
            .or(self.labels.get("session"))
            .map(String::as_str)
    }
}

/// The rows of one selection.
pub fn group(selection: Selection<'_>, by: &[Dimension], order: Order) -> Vec<UsageRow> {
    Groups::of(selection, by).rows(by, order)
}

/// One request with every dimension, as a warehouse wants it.
#[derive(Debug, Default, Serialize)]
pub struct RequestRow<'a> {
    timestamp: Timestamp,
    day: Date,
    session: &'a str,
    thread: &'a str,
    /// Its position in its thread. With `thread` it names the request in every export.
    sequence: usize,
    parent: Option<&'a str>,
    path: &'a str,
    project: &'a str,
    kind: Kind,
    role: &'a str,
    model: &'a str,
    effort: &'a str,
    tier: Tier,
    #[serde(flatten)]
    tokens: Tokens,
    total_tokens: u64,
    /// Empty if the model has no price.
    cost_usd: Option<Usd>,
    repo: &'a str,
    branch: &'a str,
    provider: &'a str,
    person: &'a str,
    agent: Agent,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
}

impl RequestRow<'_> {
    /// A row with the same fields as the real ones.
    pub fn example(with_title: bool) -> Self {
        Self {
            title: with_title.then_some(""),
            ..Self::default()
        }
    }
}

/// Every request, thread by thread.
pub fn request_rows<'a>(
    selection: Selection<'a>,
    titles: Option<&'a HashMap<String, String>>,
) -> impl Iterator<Item = RequestRow<'a>> {
    let ledger = selection.ledger;
    ledger.threads().flat_map(move |thread| {
        selection.positions(thread).map(move |sequence| {
            let request = &thread.requests[sequence];
            RequestRow {
                timestamp: request.at,
                day: selection.zone().to_datetime(request.at).date(),
                session: &ledger.root(thread).id,
                thread: &thread.id,
                sequence,
                parent: ledger.parent(thread).map(|parent| parent.id.as_str()),
                path: &thread.path,
                project: selection.project(thread),
                kind: request.kind,
                role: role(thread),
                model: request.model(),
                effort: request.effort(),
                tier: request.tier(),
                tokens: request.tokens,
                total_tokens: request.tokens.total(),
                cost_usd: request.cost,
                repo: &thread.project.repo,
                branch: branch(thread),
                provider: provider(thread),
                person: person(thread),
                agent: thread.agent,
                title: titles.map(|titles| {
                    titles
                        .get(&ledger.root(thread).id)
                        .map_or("", String::as_str)
                }),
            }
        })
    })
}
