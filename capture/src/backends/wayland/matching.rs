//! Works out which monitor a portal's stream shows. A wrong match would send clicks to a monitor that was not shared, so
//! a doubtful stream stays unmatched.

use crate::support::wayland::{Compositor, Output};

/// What the portal says of a stream.
#[derive(Clone, Copy, Default)]
pub(super) struct StreamProperties<'a> {
    /// The monitor's name, except on GNOME.
    pub(super) mapping_id: Option<&'a str>,
    pub(super) position: Option<(i32, i32)>,
    /// In points or in pixels, depending on the portal.
    pub(super) size: Option<(i32, i32)>,
}

/// Whether the positions of a session's streams are true. Hyprland's portal, and wlroots' up to 0.7.0, always say 0,0.
pub(super) fn has_true_positions(compositor: Compositor, mut positions: impl Iterator<Item = (i32, i32)>) -> bool {
    matches!(compositor, Compositor::Mutter | Compositor::KWin) || positions.any(|position| position != (0, 0))
}

pub(super) fn find_output<'a>(stream: StreamProperties<'_>, outputs: &'a [Output]) -> Option<&'a Output> {
    let named = outputs.iter().find(|output| Some(&*output.name) == stream.mapping_id);
    let is_placed = |output: &Output| match named {
        Some(named) => named == output,
        None => outputs.len() == 1 || stream.position.is_none_or(|position| position == output.origin),
    };
    // A stream of another size is a window or a region. Fractional scales are rounded either way.
    let is_whole = |output: &Output| {
        let upright = if output.transform.swaps_axes { (output.mode.1, output.mode.0) } else { output.mode };
        stream.size.is_none_or(|(width, height)| {
            [output.extent, output.mode, upright]
                .iter()
                .any(|size| size.0.abs_diff(width) <= 1 && size.1.abs_diff(height) <= 1)
        })
    };
    let mut candidates = outputs.iter().filter(|output| is_placed(output) && is_whole(output));
    let first = candidates.next()?;
    // Mirrored monitors take the same clicks.
    candidates.all(|other| (other.origin, other.extent) == (first.origin, first.extent)).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(name: &str, x: i32, extent: (i32, i32), mode: (i32, i32)) -> Output {
        Output { name: name.into(), origin: (x, 0), extent, mode, ..Output::default() }
    }

    fn find(
        outputs: &[Output],
        compositor: Compositor,
        mapping_id: Option<&str>,
        position: Option<(i32, i32)>,
        size: (i32, i32),
    ) -> Option<String> {
        let position = position.filter(|_| has_true_positions(compositor, position.into_iter()));
        find_output(StreamProperties { mapping_id, position, size: Some(size) }, outputs)
            .map(|output| output.name.clone())
    }

    const HD: (i32, i32) = (1920, 1080);
    const UHD: (i32, i32) = (3840, 2160);

    #[test]
    fn hyprlands_streams_are_matched_by_name_or_a_unique_size_and_never_by_position() {
        let twins = [output("DP-1", 0, HD, HD), output("DP-2", 1920, HD, HD)];
        assert_eq!(find(&twins, Compositor::Hyprland, Some("DP-2"), Some((0, 0)), HD).unwrap(), "DP-2");
        assert_eq!(find(&twins, Compositor::Hyprland, None, Some((0, 0)), HD), None);
        let unlike = [output("DP-1", 0, HD, HD), output("DP-2", 1920, (2560, 1440), UHD)];
        assert_eq!(find(&unlike, Compositor::Hyprland, None, Some((0, 0)), UHD).unwrap(), "DP-2");
        let portrait =
            [Output { transform: crate::Transform::from_wayland(1), ..output("DP-1", 0, (1080, 1920), UHD) }];
        assert_eq!(find(&portrait, Compositor::Hyprland, Some("DP-1"), Some((0, 0)), (2160, 3840)).unwrap(), "DP-1");
    }

    #[test]
    fn other_portals_are_matched_by_position_and_without_one_only_by_a_unique_size() {
        let twins = [output("DP-1", 0, HD, UHD), output("DP-2", 1920, HD, UHD)];
        assert_eq!(find(&twins, Compositor::Mutter, Some("0b5c-77"), Some((1920, 0)), HD).unwrap(), "DP-2");
        assert_eq!(find(&twins, Compositor::KWin, None, Some((0, 0)), (1919, 1080)).unwrap(), "DP-1");
        assert_eq!(find(&twins, Compositor::Other, None, Some((1920, 0)), HD).unwrap(), "DP-2");
        assert_eq!(find(&twins, Compositor::Other, None, Some((0, 0)), UHD), None);
        assert_eq!(find(&twins, Compositor::KWin, None, None, HD), None);
        let mirrored = [output("DP-1", 0, HD, HD), output("eDP-1", 0, HD, UHD)];
        assert_eq!(find(&mirrored, Compositor::Mutter, None, Some((0, 0)), HD).unwrap(), "DP-1");
    }

    #[test]
    fn a_region_or_a_window_is_not_taken_for_its_monitor() {
        let only = [output("DP-1", 0, HD, HD)];
        assert_eq!(find(&only, Compositor::Hyprland, None, Some((0, 0)), HD).unwrap(), "DP-1");
        assert_eq!(find(&only, Compositor::Hyprland, Some("DP-1"), Some((0, 0)), (800, 600)), None);
    }
}
