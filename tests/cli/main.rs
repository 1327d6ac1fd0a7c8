//! The binary, run as users run it. One test program, since each further one costs a link.

#![allow(
    clippy::unwrap_used,
    reason = "a panic is how a test and its helpers fail"
)]

mod audit;
mod bench;
mod check;
mod claude_logs;
mod claude_routing;
mod estimate;
mod exec;
mod explain;
mod hook;
mod install;
mod lab;
mod layers;
mod ledger;
mod logs;
mod manual;
mod models;
mod pages;
mod plan;
mod policy;
mod prices;
mod probe;
mod profile;
mod quota;
mod release;
mod review;
mod routes;
mod sample;
mod setup;
mod support;
#[path = "../../src/testing.rs"]
mod testing;
mod tree;
mod usage;
mod watch;
