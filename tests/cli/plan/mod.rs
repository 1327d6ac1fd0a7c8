//! `spawnwise plan`

mod check;
#[cfg(unix)]
mod kills;
mod refusals;
mod run;
mod team;
