//! One look at the active window, without the text in its fields.

use framewire_engine::{
    builtin::{self, Element},
    teaching::{
        TeachingNode,
        automation::{Accessibility, Field, Tree},
    },
};

use super::gestures::Point;
use crate::{
    selector::normalize,
    skills::{Place, Position, centre, contains, has_state, is_text_field},
};

/// A click on one of these is meant for its place in it.
const SURFACES: [&str; 3] = ["alert", "dialog", "terminal"];
const PASSIVE_ROLES: [&str; 6] = ["cell", "heading", "image", "listitem", "status", "text"];

pub(super) struct Survey {
    /// `None` where the source describes no controls.
    accessibility: Option<Box<dyn Accessibility>>,
    tree: Tree,
    pub(super) window: builtin::Place,
    pub(super) elements: Vec<Element>,
}

impl Survey {
    pub(super) fn take(node: &TeachingNode) -> Self {
        let mut accessibility = node.source().accessibility().ok();
        let tree = accessibility.as_mut().and_then(|reader| reader.outline().ok()).unwrap_or_default();
        let (window, elements) = node.describe(tree.clone());
        Self { accessibility, tree, window, elements }
    }

    /// Makes the window under a click the active one first, as the click itself will.
    pub(super) fn take_at(node: &TeachingNode, point: Point) -> Self {
        let survey = Self::take(node);
        let is_on_menu =
            survey.elements.iter().any(|item| item.role.starts_with("menuitem") && contains(item.bounds, point));
        let focus = || {
            let manager = node.source().window_manager().ok()?;
            let mut windows = manager.list().ok()?.into_iter().filter(|window| !window.is_minimized);
            let window = windows.find(|window| {
                (window.bounds.x..window.bounds.right()).contains(&point.0)
                    && (window.bounds.y..window.bounds.bottom()).contains(&point.1)
            });
            manager.focus(window.filter(|window| !window.is_focused)?.id).ok()
        };
        if !is_on_menu && focus().is_some() { Self::take(node) } else { survey }
    }

    pub(super) fn place(&self) -> Place {
        let mut place = Place::from(self.window.clone());
        // A terminal's title is what was typed, and a page's often has its query.
        if self.elements.is_empty() || !place.page.is_empty() {
            place.title.clear();
        }
        place
    }

    pub(super) fn position(&self, (x, y): Point) -> Position {
        let builtin::Bounds { x: left, y: top, width, height } = self.window.bounds;
        Position { x: x.saturating_sub(left), y: y.saturating_sub(top), width, height }
    }

    /// Whether every control of the window is known.
    pub(super) fn is_whole(&self) -> bool {
        !self.tree.is_truncated && !self.elements.is_empty()
    }

    /// Also if it is covered.
    pub(super) fn has(&self, key: u64) -> bool {
        !self.tree.path_to(key).is_empty()
    }

    pub(super) fn is_in_page(&self, key: u64) -> bool {
        self.tree.path_to(key).iter().any(|node| node.is_page)
    }

    pub(super) fn field(&mut self, key: u64) -> Option<Field> {
        self.accessibility.as_mut()?.field(key)
    }

    pub(super) fn value(&mut self, key: u64) -> Option<String> {
        self.accessibility.as_mut()?.value(key)
    }

    /// A date's parts and a list's button stand for the whole, and a label for its control.
    fn control_of<'a>(&'a self, element: &'a Element) -> &'a Element {
        let is_whole = |other: &&Element| {
            let is_part = match &*other.role {
                "combobox" => ["button", "text"].contains(&&*element.role),
                "date" => element.role != "button",
                _ => false,
            };
            is_part && contains(other.bounds, centre(element.bounds))
        };
        let is_labelled = |other: &&Element| {
            let is_control = is_text_field(other) || ["checkbox", "radio", "switch"].contains(&&*other.role);
            let is_beside = centre(other.bounds).1.abs_diff(centre(element.bounds).1) <= 2 * element.bounds.height;
            element.role == "text" && is_control && is_beside && normalize(&other.name) == normalize(&element.name)
        };
        self.elements.iter().find(is_whole).or_else(|| self.elements.iter().find(is_labelled)).unwrap_or(element)
    }

    /// The control that a click reaches.
    pub(super) fn element_at(&mut self, point: Point) -> Option<Element> {
        let mut under: Vec<_> = self.elements.iter().filter(|element| contains(element.bounds, point)).collect();
        under.retain(|element| !SURFACES.contains(&&*element.role));
        if under.len() > 1
            && under.iter().all(|element| !element.role.starts_with("menuitem") && self.is_in_page(element.key))
        {
            let hits = self.accessibility.as_mut()?.hit_test(point);
            if under.iter().any(|element| hits.contains(&element.key)) {
                under.retain(|element| hits.contains(&element.key));
            }
        }
        let rank = |element: &&Element| {
            let area = u64::from(element.bounds.width) * u64::from(element.bounds.height);
            (!element.role.starts_with("menuitem"), PASSIVE_ROLES.contains(&&*element.role), area)
        };
        Some(self.control_of(under.into_iter().min_by_key(rank)?).clone())
    }

    pub(super) fn focused(&self) -> Option<&Element> {
        let focused =
            self.elements.iter().filter(|element| has_state(element, "focused") && !SURFACES.contains(&&*element.role));
        Some(self.control_of(focused.max_by_key(|element| is_text_field(element))?))
    }
}
