//! Support for the unit tests and for the tests of the binary.

use std::path::Path;
use std::{env, fs};

use proptest::test_runner::{Config, RngSeed};

/// Settings under which a property test tries the same `cases` on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0x5eed),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Fails unless the committed file at `path` holds `generated`. `UPDATE_GENERATED=1` rewrites it.
pub fn assert_generated(path: &str, generated: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if env::var_os("UPDATE_GENERATED").is_some() {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, generated).unwrap();
    }
    let committed = fs::read_to_string(&file)
        .unwrap_or_default()
        .replace("\r\n", "\n");
    assert!(
        committed == generated,
        "{path} is stale: run the tests with UPDATE_GENERATED=1"
    );
}
