//! Requests grouped by any dimensions, or listed one by one.

use foldhash::HashMap;
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use crate::catalog::{Tier, Tokens, Usd};
use crate::ledger::Selection;
use crate::model::{Kind, Notice, Request, Tally, Thread};

/// What stands for the role of a thread that ran under no preset.
const NO_ROLE: &str = "none";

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
    /// main, subagent, review, guardian or compaction
    Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    /// By the dimensions, earliest or alphabetically first
    #[value(alias = "name", alias = "date", alias = "day")]
    Key,
    /// Dearest first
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
    pub rows: Vec<Row>,
    pub omitted_rows: usize,
    pub warnings: Vec<Notice>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub keys: IndexMap<Dimension, String>,
    #[serde(flatten)]
    pub tally: Tally,
}

/// A request's value in one dimension. It borrows, since there is one for every request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Key<'a> {
    Day(Date),
    Month(i16, i8),
    Text(&'a str),
}

impl Dimension {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }

    fn key<'a>(
        self,
        selection: Selection<'a>,
        thread: &'a Thread,
        request: &'a Request,
    ) -> Key<'a> {
        let day = || selection.zone().to_datetime(request.at).date();
        match self {
            Self::Day => Key::Day(day()),
            Self::Week => {
                let since_monday = day().weekday().to_monday_zero_offset();
                Key::Day(day().saturating_sub(jiff::Span::new().days(since_monday)))
            }
            Self::Month => Key::Month(day().year(), day().month()),
            Self::Session => Key::Text(&selection.ledger.root(thread).id),
            Self::Thread => Key::Text(&thread.id),
            Self::Project => Key::Text(selection.project(thread)),
            Self::Model => Key::Text(request.model()),
            Self::Effort => Key::Text(request.effort()),
            Self::Tier => Key::Text(request.tier().name()),
            Self::Role => Key::Text(thread.role.as_deref().unwrap_or(NO_ROLE)),
            Self::Kind => Key::Text(request.kind.name()),
        }
    }
}

impl Key<'_> {
    fn text(self) -> String {
        match self {
            Self::Day(day) => day.to_string(),
            Self::Month(year, month) => format!("{year}-{month:02}"),
            Self::Text(text) => text.to_owned(),
        }
    }
}

/// One row for each combination of values that occurs. Ties are in the order of their keys.
pub fn group(selection: Selection<'_>, by: &[Dimension], order: Order) -> Vec<Row> {
    let mut groups: HashMap<Vec<Key<'_>>, Tally> = HashMap::default();
    let mut keys = Vec::new();
    for (thread, request) in selection.requests() {
        keys.clear();
        keys.extend(
            by.iter()
                .map(|dimension| dimension.key(selection, thread, request)),
        );
        match groups.get_mut(&keys) {
            Some(tally) => *tally += request,
            None => *groups.entry(keys.clone()).or_default() += request,
        }
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_unstable_by(|(left_keys, left), (right_keys, right)| {
        let by_size = match order {
            Order::Key => std::cmp::Ordering::Equal,
            Order::Cost => {
                (right.cost, right.tokens.total()).cmp(&(left.cost, left.tokens.total()))
            }
            Order::Tokens => right.tokens.total().cmp(&left.tokens.total()),
            Order::Requests => right.requests.cmp(&left.requests),
        };
        by_size.then_with(|| left_keys.cmp(right_keys))
    });
    let row = |(keys, tally): (Vec<Key<'_>>, Tally)| Row {
        keys: by
            .iter()
            .copied()
            .zip(keys.into_iter().map(Key::text))
            .collect(),
        tally,
    };
    groups.into_iter().map(row).collect()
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
}

/// Every request, thread by thread.
pub fn request_rows(selection: Selection<'_>) -> impl Iterator<Item = RequestRow<'_>> {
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
                role: thread.role.as_deref().unwrap_or(NO_ROLE),
                model: request.model(),
                effort: request.effort(),
                tier: request.tier(),
                tokens: request.tokens,
                total_tokens: request.tokens.total(),
                cost_usd: request.cost,
            }
        })
    })
}
