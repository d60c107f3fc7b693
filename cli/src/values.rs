//! Monitor sizes and moments, as people type them.

use std::time::Duration;

use framewire_engine::Size;

/// Above the limit of every source, so that the source reports its own limit.
const MAX_MONITORS: usize = 64;
const DEFAULT_SIZE: Size = Size::new(1920, 1080);

pub(crate) fn parse_monitors(text: &str) -> Result<Vec<Size>, &'static str> {
    let mut sizes = Vec::new();
    for item in text.split([',', ';']).filter(|item| !item.trim().is_empty()) {
        let numbers: Result<Vec<u32>, _> =
            item.split(['x', 'X', '×', '*']).map(|number| number.trim().parse()).collect();
        let (count, size) = match numbers.as_deref() {
            Ok(&[count]) => (count, DEFAULT_SIZE),
            Ok(&[width, height]) => (1, Size::new(width, height)),
            Ok(&[count, width, height]) => (count, Size::new(width, height)),
            _ => return Err("give a number, sizes such as 1920x1080,1280x720, or both as in 2x1920x1080"),
        };
        if sizes.len() + count as usize > MAX_MONITORS {
            return Err("that is too many monitors; a size is written as 1920x1080");
        }
        sizes.extend(std::iter::repeat_n(size, count as usize));
    }
    if sizes.is_empty() { Err("give at least one monitor") } else { Ok(sizes) }
}

pub(crate) fn parse_moment(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim();
    parse_clock_time(text)
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or("give the time from the recording's start, such as 90, 12.5, 1:30 or 2m")
}

/// Parses `[[HOURS:]MINUTES:]SECONDS`, with a decimal point or comma.
fn parse_clock_time(text: &str) -> Option<Duration> {
    // 1,500 could be either one and a half or fifteen hundred.
    let is_ambiguous = text.rsplit_once(',').is_some_and(|(_, decimals)| decimals.len() == 3);
    if is_ambiguous || text.matches(':').count() > 2 {
        return None;
    }
    let mut seconds = 0.0;
    for part in text.split(':') {
        let value = part.replace(',', ".").parse::<f64>().ok().filter(|value| value.is_sign_positive())?;
        seconds = 60.0 * seconds + value;
    }
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn monitors_are_read_as_people_write_them() {
        let small = Size::new(800, 600);
        assert_eq!(parse_monitors("2"), Ok(vec![DEFAULT_SIZE; 2]));
        assert_eq!(parse_monitors(" 1920 × 1080, 2X800x600,"), Ok(vec![DEFAULT_SIZE, small, small]));
        assert!(
            ["", "0", "1920", "big", "1x2x3x4", "-1", "4294967295x1x1"]
                .iter()
                .all(|text| parse_monitors(text).is_err())
        );
    }

    #[test]
    fn a_moment_is_read_as_people_and_the_player_write_it() {
        for text in ["90", " 90.0", "90,0", "1:30", "0:01:30", "90s", "1m 30s"] {
            assert_eq!(parse_moment(text), Ok(Duration::from_secs(90)), "{text}");
        }
        assert!(
            ["", "-1", "1:-5", "1,500", "1:2:3:4", "NaN", "1e99", "soon"]
                .iter()
                .all(|text| parse_moment(text).is_err())
        );
    }
}
