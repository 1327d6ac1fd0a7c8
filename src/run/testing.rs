//! An agent that follows a script, so that the loops can be tested without Codex.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;

use super::runner::{Backend, Job, Run, RunError, Runner, Spending};
use super::{Failure, FailureKind};
use crate::catalog::{PriceList, Tokens, Usd};
use crate::model::{Conditions, Kind, Request};

/// What the agent does with one job. Each turn makes one request, which costs [`Turn::cost`].
#[derive(Clone, Debug, Default)]
pub struct ScriptedTurn {
    /// Everything but the thread, the setting and the spending is returned as it is.
    pub run: Run,
    /// The new text of each file, or `None` to delete it.
    edits: Vec<(String, Option<String>)>,
    is_killed: bool,
}

impl ScriptedTurn {
    pub fn cost() -> Usd {
        "0.01".parse().unwrap()
    }

    pub fn says(answer: impl ToString) -> Self {
        let mut turn = Self::default();
        turn.run.answer = answer.to_string();
        turn
    }

    pub fn fails(kind: FailureKind) -> Self {
        let mut turn = Self::default();
        turn.run.failure = Some(Failure::new(kind, "as scripted"));
        turn
    }

    /// Simulates a kill by panicking after the request. Catch the panic with `catch_unwind`.
    pub fn is_killed() -> Self {
        Self {
            is_killed: true,
            ..Self::default()
        }
    }

    pub fn writes(mut self, file: &str, text: &str) -> Self {
        self.edits.push((file.to_owned(), Some(text.to_owned())));
        self
    }

    pub fn deletes(mut self, file: &str) -> Self {
        self.edits.push((file.to_owned(), None));
        self
    }
}

/// Clones share their script, their list of jobs and their threads.
#[derive(Clone)]
pub struct Scripted {
    script: Arc<dyn Fn(&Job) -> ScriptedTurn + Send + Sync>,
    jobs: Arc<Mutex<Vec<Job>>>,
    threads: Arc<Mutex<HashMap<String, Vec<Request>>>>,
}

impl Scripted {
    pub fn new(script: impl Fn(&Job) -> ScriptedTurn + Send + Sync + 'static) -> Self {
        Self {
            script: Arc::new(script),
            jobs: Arc::default(),
            threads: Arc::default(),
        }
    }

    /// Takes `turns` in order, and panics if it is given more jobs than that.
    pub fn taking(turns: impl IntoIterator<Item = ScriptedTurn>) -> Self {
        let turns = Mutex::new(Vec::from_iter(turns).into_iter());
        Self::new(move |job| {
            let next = turns.lock().unwrap().next();
            next.unwrap_or_else(|| panic!("no turn is left for {}", job.label))
        })
    }

    pub fn runner(&self) -> Runner {
        Runner::with_backend(self.clone(), PriceList::built_in())
    }

    /// The jobs so far, in order.
    pub fn jobs(&self) -> Vec<Job> {
        self.jobs.lock().unwrap().clone()
    }
}

impl Backend for Scripted {
    fn run(
        &self,
        runner: &Runner,
        job: &Job,
        on_thread: &mut dyn FnMut(&str),
    ) -> Result<Run, RunError> {
        self.jobs.lock().unwrap().push(job.clone());
        let fresh = || format!("thread-{:016x}", fastrand::u64(..));
        let thread = job.resume.clone().unwrap_or_else(fresh);
        on_thread(&thread);

        let turn = (self.script)(job);
        for (file, text) in &turn.edits {
            let file = job.dir.join(file);
            fs::create_dir_all(file.parent().unwrap())?;
            match text {
                Some(text) => fs::write(file, text)?,
                None => fs::remove_file(file)?,
            }
        }
        let request = request_on(job);
        let mut spending = Spending::default();
        spending.add(&request, true);
        runner.charge(ScriptedTurn::cost());
        self.threads
            .lock()
            .unwrap()
            .entry(thread.clone())
            .or_default()
            .push(request);
        assert!(!turn.is_killed, "killed, as scripted");
        Ok(Run {
            thread: Some(thread),
            ran: Some(job.setting.clone()),
            spending,
            duration: Duration::from_secs(1),
            ..turn.run
        })
    }

    fn spending(&self, thread: &str, since: Timestamp, _: &PriceList) -> Spending {
        let mut spending = Spending::default();
        let threads = self.threads.lock().unwrap();
        let requests = threads.get(thread).into_iter().flatten();
        for request in requests.filter(|request| request.at >= since) {
            spending.add(request, true);
        }
        spending
    }

    fn version(&self) -> Option<&str> {
        Some("scripted")
    }
}

fn request_on(job: &Job) -> Request {
    Request {
        at: Timestamp::now(),
        tokens: Tokens {
            input: 1000,
            output: 100,
            ..Tokens::default()
        },
        extras: Default::default(),
        cost: Some(ScriptedTurn::cost()),
        conditions: Arc::new(Conditions {
            model: Some(job.setting.model.clone()),
            effort: Some(job.setting.effort.clone()),
            ..Conditions::default()
        }),
        kind: Kind::Main,
        is_idle_poll: false,
        follows_compaction: false,
        is_outside_total: false,
        is_inferred: false,
        is_undercounted: false,
        provenance: Default::default(),
        place: None,
    }
}
