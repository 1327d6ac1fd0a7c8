//! Support for unit tests.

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
