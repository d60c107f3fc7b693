mod any_screens;
mod coding;
mod damaged;
mod fake_video;
mod slow_links;
mod text;
mod vectors;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
