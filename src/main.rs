//! spawnwise: see what Codex subagents cost, route them by policy, and prove that it works.
//!
//! Each folder is a layer. `docs/architecture.md` says which may use which.

mod audit;
mod bench;
mod catalog;
mod check;
mod cli;
mod codex;
mod dispatch;
mod error;
mod estimate;
mod ledger;
mod policy;
mod probe;
mod report;
mod sys;
#[cfg(test)]
mod testing;
mod watch;

fn main() -> std::process::ExitCode {
    cli::run()
}
