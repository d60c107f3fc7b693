//! Tells apart the compositors that need special handling.

use super::outputs::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compositor {
    Mutter,
    KWin,
    Hyprland,
    Niri,
    Other,
}

impl Compositor {
    /// Recognises a compositor by the Wayland interfaces that it offers.
    pub(crate) fn of(display: &Display) -> Self {
        let known = [
            ("gtk_shell1", Self::Mutter),
            ("org_kde_plasma_shell", Self::KWin),
            ("hyprland_global_shortcuts_manager_v1", Self::Hyprland),
        ];
        match known.into_iter().find(|(interface, _)| display.has_interface(interface)) {
            Some((_, known)) => known,
            // niri has no interface of its own, but is alone in copying this one of Mutter's.
            None if display.has_interface("mutter_x11_interop") || Self::from_environment() == Self::Niri => Self::Niri,
            None => Self::Other,
        }
    }

    /// For a process that can reach the portal but not the compositor.
    pub(crate) fn from_environment() -> Self {
        let desktops = std::env::var("XDG_CURRENT_DESKTOP").unwrap_or_default();
        let known = [("niri", Self::Niri), ("GNOME", Self::Mutter), ("KDE", Self::KWin), ("Hyprland", Self::Hyprland)];
        known.into_iter().find(|(name, _)| desktops.contains(name)).map_or(Self::Other, |(_, known)| known)
    }
}
