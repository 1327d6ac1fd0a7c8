//! Follows sessions as they run.
//!
//! A [`Watch`] keeps a [`Board`] of the sessions in its `focus`. The terminal draws the board, and
//! a pipe gets the [`events`] that lead from one board to the next.

mod board;
mod event;
mod focus;

use std::time::{Duration, Instant};

use jiff::Timestamp;

pub use board::{Agent, Board, Session, State};
pub use event::events;
pub use focus::Scope;

use crate::agents::codex::Home;
use crate::catalog::PriceList;
use crate::ledger::{Follower, Ledger, LookupError};
use crate::model::Notice;
use focus::Focus;

/// How often to poll, for a change to show well within a second.
pub const TICK: Duration = Duration::from_millis(200);
/// Sessions fall silent, quotas reset and policies are edited without a word in any log.
const REVIEW_EVERY: Duration = Duration::from_secs(5);

pub struct Watch<'a> {
    homes: &'a [Home],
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
        scope: Scope,
    ) -> Result<Self, LookupError> {
        let mut follower = Follower::new(homes);
        let mut watch = Self {
            homes,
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

    pub fn scope(&self) -> &Scope {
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
        let survey = board::Survey {
            ledger: &self.ledger,
            homes: self.homes,
            prices: self.prices,
            previous: &self.board,
            now,
        };
        let mut board = survey.board(&shown);
        board.others_at_work = passed_over;
        let troubles = self.follower.warnings().iter();
        board.warnings.extend(troubles.map(Notice::from));
        board.warnings.sort();
        board.warnings.dedup();
        Some(std::mem::replace(&mut self.board, board))
    }
}
