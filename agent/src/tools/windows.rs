//! Listing and arranging windows.

use framewire_engine::{
    builtin::{self, DesktopAnswer, DesktopCall},
    quoted,
};

use crate::{
    computer::Computer,
    error::{Applied, Error, Result},
    frames::Frame,
    geometry::Bounds,
    limits::check_range,
    session::Permission,
};

/// A program's window.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Window {
    /// The desktop's number for it.
    pub id: u64,
    /// Cut to 300 bytes.
    pub title: String,
    /// What its program calls itself.
    pub program: String,
    /// With its frame.
    pub bounds: Bounds,
    /// Whether it gets the keys.
    pub is_focused: bool,
    /// Focusing it shows it again.
    pub is_minimized: bool,
}

/// New [`Window::bounds`]. What is left out stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The left edge.
    pub x: Option<i32>,
    /// The top edge.
    pub y: Option<i32>,
    /// A program may round it, or have a minimum.
    pub width: Option<u32>,
    /// As `width`.
    pub height: Option<u32>,
}

/// What [`Computer::change_window`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WindowAction {
    /// Raises it, and gives it the keys.
    Focus,
    /// Moves or resizes it.
    Place(Placement),
    /// Asks its program to close it, which may ask a question first.
    Close,
}

impl Computer {
    /// Lists the windows, the topmost first. It needs no control.
    pub async fn windows(&self) -> Result<Vec<Window>, Error> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        let frame = self.session.frame_for_bounds().await?;
        let convert = |builtin::Window { id, title, program, bounds, is_focused, is_minimized }| Window {
            id,
            title,
            program,
            bounds: frame.desktop_to_image(bounds),
            is_focused,
            is_minimized,
        };
        let mut all = Vec::new();
        for answer in self.session.call_desktop(DesktopCall::Windows {}).await? {
            if let DesktopAnswer::Windows { windows } = answer {
                all.extend(windows.into_iter().map(convert));
            }
        }
        Ok(all)
    }

    /// Changes the window that has this id, or this in its title, and lists the windows as they are afterwards.
    pub async fn change_window(&self, window: &str, action: WindowAction) -> Result<Vec<Window>, Error> {
        let session = &self.session;
        let _call = session.begin_call(Permission::Control, &self.cancellation).await?;
        let _action = session.lock_actions(&self.cancellation).await?;
        let window = find(&self.windows().await?, window)?;
        let call = match action {
            WindowAction::Focus => DesktopCall::FocusWindow { window },
            WindowAction::Place(placement) => place(window, placement, &session.frame_for_bounds().await?)?,
            WindowAction::Close => DesktopCall::CloseWindow { window },
        };
        session.take_control(false).await?;
        session.call_desktop(call).await?;
        self.windows().await.map_err(|error| error.with_applied(Applied::Yes))
    }
}

fn place(window: u64, Placement { x, y, width, height }: Placement, frame: &Frame) -> Result<DesktopCall> {
    check_range("width", width.unwrap_or(1), 1..=32_767)?;
    check_range("height", height.unwrap_or(1), 1..=32_767)?;
    let [(left, across), (top, down)] = frame.desktop_axes();
    Ok(DesktopCall::PlaceWindow {
        window,
        x: x.map(|x| (left + f64::from(x) * across).round() as i32),
        y: y.map(|y| (top + f64::from(y) * down).round() as i32),
        width: width.map(|width| (f64::from(width) * across).round() as u32),
        height: height.map(|height| (f64::from(height) * down).round() as u32),
    })
}

fn find(all: &[Window], text: &str) -> Result<u64> {
    let wanted = text.trim().to_lowercase();
    let rules: [&dyn Fn(&Window) -> bool; 3] = [
        &|window| window.id.to_string() == wanted,
        &|window| window.title.to_lowercase() == wanted,
        // A stale id must not be taken for a part of a title.
        &|window| wanted.parse::<u64>().is_err() && window.title.to_lowercase().contains(&wanted),
    ];
    let mut by_rule = rules.iter().map(|rule| all.iter().filter(|window| rule(window)).collect::<Vec<_>>());
    let message = match by_rule.find(|found| !found.is_empty()).filter(|_| !wanted.is_empty()).as_deref() {
        Some([only]) => return Ok(only.id),
        Some(several) => format!("{} windows have {} in their title.", several.len(), quoted(text)),
        None => format!("No window has the id or the title {}.", quoted(text)),
    };
    Err(Error::invalid(message, "List the windows, and give the id of one."))
}
