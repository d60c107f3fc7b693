//! Rates, volumes and times as people type them, and as they are shown.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Deserializer, de};

const NO_LIMIT: [&str; 4] = ["none", "off", "unlimited", "no limit"];
/// Below this, keep-alive packets would use the whole rate.
const MIN_BITS_PER_SECOND: f64 = 8000.0;

/// Bytes a second; `None` for no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate(pub Option<u64>);

/// Bytes; `None` for no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Volume(pub Option<u64>);

/// `None` for no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time(pub Option<Duration>);

/// `None` for no limit.
pub fn parse_volume(text: &str) -> Result<Option<u64>, String> {
    text.parse().map(|Volume(bytes)| bytes)
}

pub fn parse_lifetime(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text.trim()) {
        Ok(lifetime) if lifetime >= Duration::from_secs(1) => Ok(lifetime),
        Ok(_) => Err("it must be at least a second".into()),
        Err(_) => Err("give a number and its unit, such as 90m, 12h or 30d".into()),
    }
}

fn is_no_limit(text: &str) -> bool {
    NO_LIMIT.contains(&text.trim().to_lowercase().as_str())
}

/// The number, multiplied by its prefix, and the unit that is left.
fn parse_quantity(text: &str) -> Result<(f64, String), String> {
    let typed = text.trim();
    let (number, unit) = typed.split_at(typed.find(char::is_alphabetic).unwrap_or(typed.len()));
    let number = number.replace(|c: char| c.is_whitespace() || c == '_', "");
    // 1,500 and 1.500 are each one and a half in some countries, and fifteen hundred in others.
    if number.rsplit_once([',', '.']).is_some_and(|(whole, part)| part.len() == 3 && !matches!(whole, "" | "0")) {
        return Err(format!("{typed:?} is ambiguous: leave out a thousands separator, or give fewer decimals"));
    }
    let number = number.replace(',', ".").parse::<f64>().ok().filter(|number| (0.0..1e18).contains(number));
    let number = number.ok_or_else(|| format!("{typed:?} does not start with a positive number"))?;
    if number == 0.0 {
        return Err(format!("{typed:?} would allow nothing: give more, or \"none\" for no limit"));
    }
    let unit: String = unit.split_whitespace().collect();
    for (power, word) in (1..).zip(["kilo", "mega", "giga", "tera"]) {
        let starts = |prefix: &str| unit.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        let prefixes = [(word.to_owned(), 1000f64), (format!("{}i", &word[..1]), 1024.0), (word[..1].into(), 1000.0)];
        if let Some((prefix, base)) = prefixes.into_iter().find(|(prefix, _)| starts(prefix)) {
            return Ok((number * base.powi(power), unit[prefix.len()..].into()));
        }
    }
    Ok((number, unit))
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if is_no_limit(text) {
            return Ok(Self(None));
        }
        let typed = text.trim();
        let (number, unit) = parse_quantity(text)?;
        let lower = unit.to_lowercase();
        let per_second = ["persecond", "/second", "/sec", "/s", "ps"].iter().find(|suffix| lower.ends_with(*suffix));
        let base = unit.get(..unit.len().saturating_sub(per_second.map_or(0, |suffix| suffix.len()))).unwrap_or("?");
        // A lone b or B is unambiguous only if the rest of the text shows that case was deliberate.
        let is_mixed_case = typed.contains(char::is_uppercase) && typed.contains(char::is_lowercase);
        let bits = match (base, base.to_lowercase().as_str()) {
            (_, "bit" | "bits") => number,
            (_, "byte" | "bytes") => 8.0 * number,
            ("b", _) if lower == "bps" || is_mixed_case && per_second.is_some() => number,
            ("B", _) if is_mixed_case || per_second.is_none() => 8.0 * number,
            (_, "" | "b") => {
                return Err(format!("{typed:?} is ambiguous: give bits or bytes, as in \"5 Mbit/s\" or \"600 kB/s\""));
            }
            _ => return Err(format!("{typed:?} is not a rate, such as \"5 Mbit/s\", \"600 kB/s\" or \"none\"")),
        };
        if !(MIN_BITS_PER_SECOND..1e15).contains(&bits) {
            return Err(format!("{typed:?} is out of range: give at least 8 kbit/s, or \"none\" for no limit"));
        }
        Ok(Self(Some((bits / 8.0).round() as u64)))
    }
}

impl FromStr for Volume {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if is_no_limit(text) {
            return Ok(Self(None));
        }
        let typed = text.trim();
        let (number, unit) = parse_quantity(text)?;
        match unit.to_lowercase().trim_end_matches("/month") {
            "b" if unit.starts_with('b') && typed.contains(char::is_uppercase) => {
                Err(format!("{typed:?} is ambiguous: a small b means bits, so write it as in \"500 GB\""))
            }
            "b" | "byte" | "bytes" if (1.0..1e18).contains(&number) => Ok(Self(Some(number as u64))),
            _ => Err(format!("{typed:?} is not a number of bytes, such as \"500 GB\", \"2 TiB\" or \"none\"")),
        }
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if is_no_limit(text) {
            return Ok(Self(None));
        }
        parse_lifetime(text).map(|time| Self(Some(time))).map_err(|why| format!("{:?}: {why}", text.trim()))
    }
}

fn write_scaled(f: &mut fmt::Formatter<'_>, value: Option<f64>, unit: &str) -> fmt::Result {
    let Some(value) = value else { return f.pad("none") };
    let power = (1..=4).take_while(|&power| value >= 999.5 * 1000f64.powi(power - 1)).count();
    let shown = value / 1000f64.powi(power as i32);
    let number = format!("{shown:.*}", usize::from(shown < 99.95));
    f.pad(&format!("{} {}{unit}", number.trim_end_matches(".0"), ["", "k", "M", "G", "T"][power]))
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_scaled(f, self.0.map(|bytes| 8.0 * bytes as f64), "bit/s")
    }
}

impl fmt::Display for Volume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_scaled(f, self.0.map(|bytes| bytes as f64), "B")
    }
}

/// A bare number is read as text too, so that its error says what it lacks.
fn from_text<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(value: D) -> Result<T, D::Error> {
    let text = match toml::Value::deserialize(value)? {
        toml::Value::String(text) => text,
        toml::Value::Integer(number) => number.to_string(),
        toml::Value::Float(number) => number.to_string(),
        other => {
            return Err(de::Error::custom(format!("give a number and its unit in quotes, not a {}", other.type_str())));
        }
    };
    text.parse().map_err(de::Error::custom)
}

macro_rules! deserialize_from_text {
    ($($type:ty),*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
                from_text(value)
            }
        }
    )*};
}
deserialize_from_text!(Rate, Volume, Time);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_read_as_people_type_them() {
        let five_megabits =
            ["5mbit", "5 Mbit/s", "5Mbps", "5mbps", "5 Mb/s", "5000 kbit", "625kB/s", "625 KBps", "0.625MB"];
        let more = ["5\u{A0}MBit/s", " 5 megabits per second ", "5,0 Mbit/s", "5 000 000 bit/s", "625 kbyte/sec"];
        for typed in five_megabits.into_iter().chain(more) {
            assert_eq!(typed.parse(), Ok(Rate(Some(625_000))), "{typed}");
        }
        assert_eq!(["2 MiB/s", "None"].map(|typed| typed.parse::<Rate>().unwrap().0), [Some(2 << 20), None]);
        assert_eq!(
            [625_000, 1562, 124_999].map(|rate| Rate(Some(rate)).to_string()),
            ["5 Mbit/s", "12.5 kbit/s", "1 Mbit/s"]
        );
    }

    #[test]
    fn what_could_be_read_two_ways_is_refused() {
        for typed in ["5", "5M", "5mb", "5 mb/s", "5Mb", "5 MBPS", "1,500 kbit/s", "1.500 kbit/s", "600k/s"] {
            assert!(typed.parse::<Rate>().unwrap_err().contains("ambiguous"), "{typed}");
        }
        for typed in ["", "fast", "-5mbit", "0mbit", "5 Mbit/h", "5 İps", "1e999 bit", "5 Mé"] {
            assert!(typed.parse::<Rate>().is_err(), "{typed}");
        }
        assert!(["500", "500G", "500 Gb", "5 Mbit"].iter().all(|typed| typed.parse::<Volume>().is_err()));
        assert!(
            ["500 GB", "500gb", "0.5TB/month"].iter().all(|typed| typed.parse() == Ok(Volume(Some(500_000_000_000))))
        );
    }
}
