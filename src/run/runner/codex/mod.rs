//! Runs jobs with `codex exec`.

mod session;
mod trust;

use std::io::{self, Write};
use std::sync::OnceLock;

use jiff::Timestamp;
use tempfile::NamedTempFile;

use self::session::RunningSession;
use super::{Backend, Job, Run, RunError, Runner, Spending};
use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
use crate::agents::codex::exec::{Invocation, account_overrides};
use crate::agents::codex::program::Program;
use crate::catalog::PriceList;
use crate::ledger::{Ledger, SessionReader};
use crate::sys::process::{ProcessError, Supervised};

/// Codex's stdout is read line by line as it arrives, so only the end of its stderr needs to be
/// kept.
const OUTPUT_KEPT: usize = 64 << 10;

pub struct Codex {
    /// `None` if only other CLIs will run, or if only logs will be read.
    program: Option<Program>,
    home: Home,
    version: OnceLock<Option<String>>,
}

impl Backend for Codex {
    fn run(
        &self,
        runner: &Runner,
        job: &Job,
        on_thread: &mut dyn FnMut(&str),
    ) -> Result<Run, RunError> {
        let schema = job.schema.as_ref().map(schema_file).transpose()?;
        let invocation = Invocation {
            setting: &job.setting,
            sandbox: job.sandbox,
            dir: &job.dir,
            resume: job.resume.as_deref(),
            schema: schema.as_deref(),
            allow_subagents: job.allow_subagents,
            allow_web: job.allow_web,
            ignore_user_config: job.ignore_user_config,
            ignore_rules: job.ignore_rules || job.ignore_user_config,
            standard_tier: job.standard_tier,
            config: self.overrides_for(job, runner),
        };
        let program = self
            .program
            .as_ref()
            .ok_or_else(|| ProcessError::NotFound {
                program: "codex".into(),
            })?;
        let mut command = program.command(&self.home);
        command.args(invocation.arguments()).current_dir(&job.dir);

        let mut session = RunningSession::new(self, runner, job, on_thread);
        let finished = Supervised::new(command)
            .stdin(job.prompt.as_str())
            .timeout(job.timeout)
            .cancel(runner.cancellation())
            .output_limit(OUTPUT_KEPT)
            .watch(|tick| session.follow(tick))?;
        Ok(session.finish(&finished))
    }

    fn spending(&self, thread: &str, since: Timestamp, prices: &PriceList) -> Spending {
        spending_in(&self.logs(thread).read(prices), thread, since)
    }

    fn version(&self) -> Option<&str> {
        let ask = || self.program.as_ref()?.version().ok();
        self.version.get_or_init(ask).as_deref()
    }
}

impl Codex {
    pub fn new(program: Option<Program>, home: Home) -> Self {
        Self {
            program,
            home,
            version: OnceLock::new(),
        }
    }

    fn overrides_for(&self, job: &Job, runner: &Runner) -> Vec<String> {
        let mut overrides = Vec::new();
        if job.ignore_user_config
            && let Ok(config) = Config::load(&self.home, &job.dir)
        {
            overrides = account_overrides(&config);
        }
        overrides.extend(
            job.config
                .iter()
                .cloned()
                .chain(self.trust_for(job, runner)),
        );
        overrides
    }

    fn logs(&self, thread: &str) -> SessionReader {
        SessionReader::session(&self.home.clone().into(), thread, None)
    }
}

/// What the session of the thread `root` has spent from `since` on.
fn spending_in(ledger: &Ledger, root: &str, since: Timestamp) -> Spending {
    let mut spending = Spending::default();
    for thread in ledger.threads() {
        for request in thread.requests.iter().filter(|request| request.at >= since) {
            spending.add(request, thread.id == root);
        }
    }
    spending
}

fn schema_file(schema: &serde_json::Value) -> io::Result<tempfile::TempPath> {
    let mut file = NamedTempFile::with_suffix(".json")?;
    file.write_all(schema.to_string().as_bytes())?;
    Ok(file.into_temp_path())
}
