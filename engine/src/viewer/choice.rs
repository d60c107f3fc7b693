//! Which of a node's monitors a name stands for.

use crate::{Monitor, Problem, Size, code};

/// Unless a monitor has that name, it stands for all of them.
const ALL: &str = "all";
/// Sixteen monitors of 4K.
pub(super) const LARGEST_AREA: usize = 1 << 27;
/// As many as a relay lets one viewer watch.
const MOST_MONITORS: usize = 64;

/// The monitors to watch, and what they are together.
pub(super) fn choose(monitors: &[Monitor], name: Option<&str>) -> Result<(Vec<Monitor>, Monitor), Problem> {
    let one = match name {
        Some(name) => (monitors.iter().find(|monitor| monitor.name == name))
            .or_else(|| monitors.iter().find(|monitor| monitor.name.eq_ignore_ascii_case(name.trim()))),
        None => monitors.iter().find(|monitor| monitor.primary).or(monitors.first()),
    };
    let unknown = |message: String, hint: String| Err(Problem::new(code::MONITOR_UNKNOWN, message, hint));
    let names = || monitors.iter().map(|monitor| format!("{:?}", monitor.name)).collect::<Vec<_>>().join(", ");
    match (one, name, monitors) {
        (Some(one), ..) => Ok((vec![one.clone()], one.clone())),
        (_, _, []) | (_, None, _) => {
            unknown("The node has no monitor.".into(), "Plug one in, or share a virtual desktop.".into())
        }
        (_, Some(name), _) if !name.trim().eq_ignore_ascii_case(ALL) => {
            unknown(format!("The node has no monitor {name:?}."), format!("It has {}.", names()))
        }
        (_, _, [only]) => Ok((monitors.into(), only.clone())),
        _ => match around(monitors) {
            Some(whole) => Ok((monitors.into(), whole)),
            None => unknown(
                "The node's monitors are too large together for one picture.".into(),
                format!("Choose one of {}.", names()),
            ),
        },
    }
}

fn around(monitors: &[Monitor]) -> Option<Monitor> {
    let span = |edge: fn(&Monitor) -> (i32, u32)| {
        let start = monitors.iter().map(|monitor| edge(monitor).0).min()?;
        let lengths = monitors.iter().map(edge).map(|(at, length)| at.abs_diff(start).saturating_add(length));
        Some((start, lengths.max()?))
    };
    let ((x, width), (y, height)) =
        (span(|monitor| (monitor.x, monitor.width))?, span(|monitor| (monitor.y, monitor.height))?);
    // Mirrored monitors overlap, and each has a decoder.
    let area =
        monitors.iter().map(|monitor| Size::new(monitor.width, monitor.height).area()).fold(0, usize::saturating_add);
    let fits =
        (1..=LARGEST_AREA).contains(&Size::new(width, height).area().max(area)) && monitors.len() <= MOST_MONITORS;
    let mut whole = Monitor::new(ALL, (x, y), (width, height));
    whole.id = u32::MAX;
    fits.then_some(whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn monitor(name: &str, x: i32, y: i32) -> Monitor {
        Monitor::new(name, (x, y), (800, 600))
    }

    #[test]
    fn all_spans_the_monitors_wherever_they_lie_unless_that_is_absurd() {
        let (panes, whole) = choose(&[monitor("a", 0, 0), monitor("b", -800, -100)], Some("All")).unwrap();
        assert_eq!((panes.len(), whole.x, whole.y, whole.width, whole.height), (2, -800, -100, 1600, 700));
        let far = [monitor("a", i32::MIN, i32::MIN), monitor("b", i32::MAX, i32::MAX)];
        assert_eq!(choose(&far, Some("all")).unwrap_err().code(), code::MONITOR_UNKNOWN);
    }

    #[test]
    fn a_monitors_own_name_comes_first_in_any_case() {
        let monitors = [monitor("HDMI-1", 0, 0), monitor("all", 800, 0)];
        assert_eq!(["hdmi-1", "all"].map(|name| choose(&monitors, Some(name)).unwrap().1), monitors);
    }
}
