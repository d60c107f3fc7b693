//! Which of a node's monitors a name stands for.

use crate::{Monitor, Problem, Size, code, quoted};

/// The name that selects all monitors, unless a monitor has it.
const ALL: &str = "all";
/// Sixteen monitors of 4K.
pub(super) const MAX_AREA: usize = 1 << 27;
/// As many as a relay lets one viewer watch.
const MAX_MONITORS: usize = 64;

#[derive(Debug)]
pub(super) struct Selection {
    pub(super) monitors: Vec<Monitor>,
    /// The only monitor, or the rectangle around all.
    pub(super) bounds: Monitor,
}

/// Without a name, selects the main monitor.
pub(super) fn select_monitors(monitors: &[Monitor], name: Option<&str>) -> Result<Selection, Problem> {
    let single = match name {
        Some(name) => (monitors.iter().find(|monitor| monitor.name == name))
            .or_else(|| monitors.iter().find(|monitor| monitor.name.eq_ignore_ascii_case(name.trim()))),
        None => monitors.iter().find(|monitor| monitor.primary).or(monitors.first()),
    };
    let unknown = |message: String, hint: String| Err(Problem::new(code::MONITOR_UNKNOWN, message, hint));
    let names = || monitors.iter().map(|monitor| format!("{:?}", monitor.name)).collect::<Vec<_>>().join(", ");
    match (single, name, monitors) {
        (Some(single), ..) => Ok(Selection { monitors: vec![single.clone()], bounds: single.clone() }),
        (_, _, []) | (_, None, _) => {
            unknown("The node has no monitor.".into(), "Plug one in, or share a virtual desktop.".into())
        }
        (_, Some(name), _) if !name.trim().eq_ignore_ascii_case(ALL) => {
            unknown(format!("The node has no monitor {}.", quoted(name)), format!("It has {}.", names()))
        }
        (_, _, [only]) => Ok(Selection { monitors: monitors.into(), bounds: only.clone() }),
        _ => match bounding_monitor(monitors) {
            Some(bounds) => Ok(Selection { monitors: monitors.into(), bounds }),
            None => unknown(
                "The node's monitors are too large together for one picture.".into(),
                format!("Choose one of {}.", names()),
            ),
        },
    }
}

fn bounding_monitor(monitors: &[Monitor]) -> Option<Monitor> {
    let span = |edge: fn(&Monitor) -> (i32, u32)| {
        let start = monitors.iter().map(|monitor| edge(monitor).0).min()?;
        let lengths = monitors.iter().map(edge).map(|(at, length)| at.abs_diff(start).saturating_add(length));
        Some((start, lengths.max()?))
    };
    let (x, width) = span(|monitor| (monitor.x, monitor.width))?;
    let (y, height) = span(|monitor| (monitor.y, monitor.height))?;
    // Mirrored monitors overlap, and each has a decoder.
    let area =
        monitors.iter().map(|monitor| Size::new(monitor.width, monitor.height).area()).fold(0, usize::saturating_add);
    let fits = (1..=MAX_AREA).contains(&Size::new(width, height).area().max(area)) && monitors.len() <= MAX_MONITORS;
    let mut bounds = Monitor::new(ALL, (x, y), (width, height));
    bounds.id = u32::MAX;
    fits.then_some(bounds)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn monitor(name: &str, x: i32, y: i32) -> Monitor {
        Monitor::new(name, (x, y), (800, 600))
    }

    #[test]
    fn all_spans_the_monitors_wherever_they_lie_unless_that_is_absurd() {
        let Selection { monitors, bounds } =
            select_monitors(&[monitor("a", 0, 0), monitor("b", -800, -100)], Some("All")).unwrap();
        assert_eq!((monitors.len(), bounds.x, bounds.y, bounds.width, bounds.height), (2, -800, -100, 1600, 700));
        let far = [monitor("a", i32::MIN, i32::MIN), monitor("b", i32::MAX, i32::MAX)];
        assert_eq!(select_monitors(&far, Some("all")).unwrap_err().code(), code::MONITOR_UNKNOWN);
    }

    #[test]
    fn a_monitors_own_name_comes_first_in_any_case() {
        let monitors = [monitor("HDMI-1", 0, 0), monitor("all", 800, 0)];
        assert_eq!(["hdmi-1", "all"].map(|name| select_monitors(&monitors, Some(name)).unwrap().bounds), monitors);
    }
}
