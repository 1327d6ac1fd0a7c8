//! Follows sessions as they run.
//!
//! A [`Watch`] keeps a [`Board`] of the sessions in its `focus`. The terminal draws the board, and
//! a pipe gets the [`events`] that lead from one board to the next.

mod alert;
mod board;
mod event;
mod focus;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use alert::Alerts;
pub use board::{Account, AgentRow, AgentState, Alert, Board, NearLimit, WatchedSession};
pub use event::events;
pub use focus::WatchScope;

use crate::agents::Home;
use crate::audit::Homes;
use crate::catalog::PriceList;
use crate::ledger::{Follower, Ledger, LookupError};
use crate::model::Notice;
use focus::Focus;

/// How often to poll, for a change to show well within a second.
pub const TICK: Duration = Duration::from_millis(200);
/// The board is also rebuilt on a timer, because no log records that a session has gone quiet, a
/// quota has reset or a policy has changed.
const REVIEW_EVERY: Duration = Duration::from_secs(5);

/// The account's figures need the recent logs of every session, so unless something changes they
/// are updated only this often.
const ACCOUNT_EVERY: Duration = Duration::from_secs(60);

/// What a watch needs besides the logs.
pub struct WatchOptions<'a> {
    /// It is given the logs that are followed.
    pub account: &'a dyn Fn(&[PathBuf]) -> Account,
    pub homes: Homes<'a>,
    /// A limit is near from this percentage on. Without it there are no alerts.
    pub near_percent: Option<f64>,
    pub on_alert: &'a dyn Fn(&Alert),
}

pub struct Watch<'a> {
    extras: WatchOptions<'a>,
    alerts: Option<Alerts>,
    next_account: Instant,
    prices: &'a PriceList,
    follower: Follower,
    focus: Focus,
    ledger: Ledger,
    board: Board,
    next_review: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(
        homes: &'a [Home],
        prices: &'a PriceList,
        scope: WatchScope,
        extras: WatchOptions<'a>,
    ) -> Result<Self, LookupError> {
        let mut follower = Follower::new(homes);
        let mut watch = Self {
            alerts: extras.near_percent.map(Alerts::new),
            extras,
            next_account: Instant::now(),
            prices,
            focus: Focus::new(scope, &mut follower)?,
            follower,
            ledger: Ledger::default(),
            board: Board::default(),
            next_review: Instant::now(),
        };
        watch.poll();
        Ok(watch)
    }

    pub fn board(&self) -> &Board {
        &self.board
    }

    pub fn scope(&self) -> &WatchScope {
        &self.focus.scope
    }

    /// Brings the board up to date, and returns the old one if it was replaced.
    pub fn poll(&mut self) -> Option<Board> {
        let is_due = self.board.awaits_agent || Instant::now() >= self.next_review;
        if !self.follower.poll() && !is_due {
            return None;
        }
        let candidates = self.focus.candidates(&mut self.follower);
        match self.follower.read(candidates, self.prices) {
            Some(ledger) => self.ledger = ledger,
            None if is_due => {}
            None => return None,
        }
        self.next_review = Instant::now() + REVIEW_EVERY;
        let now = Timestamp::now();
        let (shown, passed_over) = self.focus.choose(&self.ledger, now);
        let inputs = board::BoardInputs {
            ledger: &self.ledger,
            homes: self.extras.homes,
            prices: self.prices,
            previous: &self.board,
            now,
        };
        let mut board = inputs.board(&shown);
        board.others_at_work = passed_over;
        let troubles = self.follower.warnings().iter();
        board.warnings.extend(troubles.map(Notice::from));
        board.warnings.sort();
        board.warnings.dedup();
        board.account = self.account(&board);
        board.alerts = self
            .alerts
            .as_mut()
            .map(|alerts| alerts.newly_near(&board))
            .unwrap_or_default();
        board.alerts.iter().for_each(self.extras.on_alert);
        Some(std::mem::replace(&mut self.board, board))
    }

    fn account(&mut self, board: &Board) -> Account {
        let news = |board: &Board| {
            let windows = board.quota.iter().flat_map(|reading| &reading.windows);
            let costs = board
                .sessions
                .iter()
                .filter_map(|session| session.daily_budget_usd.map(|_| session.total.cost));
            (
                Vec::from_iter(windows.map(|window| window.used_percent)),
                Vec::from_iter(costs),
            )
        };
        let is_needed = board.quota.is_some() || board.daily_budget().is_some();
        if !is_needed || (news(board) == news(&self.board) && Instant::now() < self.next_account) {
            return self.board.account.clone();
        }
        self.next_account = Instant::now() + ACCOUNT_EVERY;
        (self.extras.account)(&Vec::from_iter(
            self.ledger.threads().map(|thread| thread.log.clone()),
        ))
    }
}
