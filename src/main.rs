//! spawnwise: see what Codex subagents cost, route them by policy, and prove that it works.
//!
//! Each folder is a layer. `docs/architecture.md` says which may use which.

mod agents;
mod audit;
mod bench;
mod catalog;
mod check;
mod cli;
mod error;
mod estimate;
mod exec;
mod ledger;
mod model;
mod plan;
mod policy;
mod probe;
mod profile;
mod quota;
mod report;
mod review;
mod rule;
mod run;
mod stats;
mod store;
mod sys;
#[cfg(test)]
mod testing;
mod tune;
mod watch;
mod workspace;

fn main() -> std::process::ExitCode {
    cli::run()
}
