//! `spawnwise routes`
