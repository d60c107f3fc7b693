//! Range checks for arguments. The messages name an argument as the MCP tools do.

use std::{ops::RangeInclusive, time::Duration};

use crate::error::{Error, Result};

pub(crate) fn check_range(name: &str, value: u32, range: RangeInclusive<u32>) -> Result<()> {
    check(name, value.into(), range)
}

pub(crate) fn check_millis(name: &str, value: Duration, range: RangeInclusive<u32>) -> Result<()> {
    check(name, value.as_millis(), range)
}

fn check(name: &str, value: u128, range: RangeInclusive<u32>) -> Result<()> {
    if u32::try_from(value).is_ok_and(|value| range.contains(&value)) {
        return Ok(());
    }
    Err(Error::invalid(format!("{name} cannot be {value}."), format!("Give {} to {}.", range.start(), range.end())))
}
