//! `spawnwise profile`
