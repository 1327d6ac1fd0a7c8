//! `spawnwise status`
