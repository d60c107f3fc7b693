//! The router against a model node and model viewers on simulated links, a millisecond at a time.

mod channels;
mod checks;
mod control;
mod lanes;
mod links;
mod parts;
mod presence;
mod recorder;
mod sim;

use std::time::Duration;

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
