//! Answers that are kept for as long as nothing that they were made from changes.

use foldhash::HashSet;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::read::{LogScope, StoreSnapshot};
use super::rows::{LogId, decode, try_encode};
use crate::model::stable_key;
use crate::store::{Store, StoreError};

#[derive(Clone, Copy, Debug)]
pub struct AnswerKey {
    /// One answer is kept for each question.
    pub question: u64,
    pub inputs: u64,
}

impl StoreSnapshot<'_> {
    /// A number that changes with any log in `scope`, apart from those `left_out`.
    ///
    /// Only an import or forgetting can replace a row and keep its id, and both drop all answers.
    pub fn fingerprint(
        &self,
        scope: &LogScope,
        left_out: &HashSet<LogId>,
    ) -> Result<u64, StoreError> {
        let mut statement = self.0.prepare(&format!(
            "SELECT id, family, ifnull(stamp, 0), ifnull(ended, 0) FROM logs INDEXED BY logs_overview WHERE {}",
            scope.condition()
        ))?;
        let (mut logs, mut sum) = (statement.query([])?, 0_u64);
        while let Some(log) = logs.next()? {
            let columns: [i64; 4] = [log.get(0)?, log.get(1)?, log.get(2)?, log.get(3)?];
            if !left_out.contains(&columns[0]) {
                sum = sum.wrapping_add(stable_key(
                    columns.map(i64::to_le_bytes).as_flattened(),
                    &[],
                ));
            }
        }
        Ok(sum)
    }

    /// A damaged answer counts as none, since it can be worked out again.
    pub fn answer<T: DeserializeOwned>(&self, key: AnswerKey) -> Result<Option<T>, StoreError> {
        let sql = "SELECT answer FROM answers WHERE question = ? AND inputs = ?";
        let values = [key.question, key.inputs].map(u64::cast_signed);
        let stored: Option<Vec<u8>> = self.0.query_row(sql, values, |row| row.get(0)).optional()?;
        Ok(stored.and_then(|bytes| decode(&bytes).ok()))
    }
}

/// An answer that is ready to be stored.
pub struct NewAnswer(AnswerKey, Vec<u8>);

impl NewAnswer {
    /// `None` if it holds a path that is not Unicode.
    pub fn new(key: AnswerKey, answer: &impl Serialize) -> Option<Self> {
        Some(Self(key, try_encode(answer, &[])?))
    }
}

impl Store {
    pub fn keep_answer(&mut self, NewAnswer(key, answer): NewAnswer) -> Result<(), StoreError> {
        let values = params![key.question.cast_signed(), key.inputs.cast_signed(), answer];
        let sql = "REPLACE INTO answers VALUES (?, ?, ?)";
        self.write(|transaction| Ok(transaction.execute(sql, values).map(drop)?))
    }
}
