//! `spawnwise quota`
