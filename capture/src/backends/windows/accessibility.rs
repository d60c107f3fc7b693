//! Reads the controls of the foreground window through UI Automation.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use framewire_sys::windows::PhysicalPixels;
use uiautomation::{
    UIAutomation, UIElement, UITreeWalker,
    core::UICacheRequest,
    types::{ControlType, UIProperty},
    variants::Variant,
};

use crate::{
    Error,
    automation::{Accessibility, Bounds, Budget, Element, LEAF_ROLES, Node, Tree},
};

/// All that is read of an element, so that each costs one round trip.
const PROPERTIES: [UIProperty; 14] = [
    UIProperty::BoundingRectangle,
    UIProperty::ControlType,
    UIProperty::ExpandCollapseExpandCollapseState,
    UIProperty::HasKeyboardFocus,
    UIProperty::IsEnabled,
    UIProperty::IsOffscreen,
    UIProperty::IsPassword,
    UIProperty::IsScrollPatternAvailable,
    UIProperty::IsTogglePatternAvailable,
    UIProperty::Name,
    UIProperty::RangeValueValue,
    UIProperty::SelectionItemIsSelected,
    UIProperty::ToggleToggleState,
    UIProperty::ValueValue,
];

pub(super) struct UiAutomation {
    automation: UIAutomation,
    walker: UITreeWalker,
    cache: UICacheRequest,
    _pixels: PhysicalPixels,
}

fn failed(cause: uiautomation::Error) -> Error {
    Error::refused(format!("UI Automation does not answer: {cause}."), "Work from screenshots.")
}

fn cached<T>(element: &UIElement, property: UIProperty) -> Option<T>
where
    Variant: TryInto<T>,
{
    element.get_cached_property_value(property).ok()?.try_into().ok()
}

fn role_name(kind: ControlType) -> &'static str {
    match kind {
        ControlType::Button | ControlType::SplitButton => "button",
        ControlType::CheckBox => "checkbox",
        ControlType::ComboBox => "combobox",
        ControlType::DataItem => "cell",
        ControlType::Edit => "textbox",
        ControlType::HeaderItem => "columnheader",
        ControlType::Hyperlink => "link",
        ControlType::Image => "image",
        ControlType::ListItem => "option",
        ControlType::MenuItem => "menuitem",
        ControlType::ProgressBar => "progressbar",
        ControlType::RadioButton => "radio",
        ControlType::Slider => "slider",
        ControlType::Spinner => "spinbutton",
        ControlType::TabItem => "tab",
        ControlType::Text => "text",
        ControlType::TreeItem => "treeitem",
        _ => "",
    }
}

fn describe(element: &UIElement, kind: ControlType) -> Option<Element> {
    let is = |property| cached(element, property) == Some(true);
    let role = if is(UIProperty::IsPassword) { "password" } else { role_name(kind) };
    // An element without the pattern reports its state as indeterminate.
    let toggle =
        cached::<i32>(element, UIProperty::ToggleToggleState).filter(|_| is(UIProperty::IsTogglePatternAvailable));
    let states = [
        ("focused", is(UIProperty::HasKeyboardFocus)),
        ("checked", toggle == Some(1)),
        ("mixed", toggle == Some(2)),
        ("expanded", cached(element, UIProperty::ExpandCollapseExpandCollapseState) == Some(1_i32)),
        (if role == "radio" { "checked" } else { "selected" }, is(UIProperty::SelectionItemIsSelected)),
        ("disabled", !is(UIProperty::IsEnabled)),
    ];
    let value = match role {
        "cell" | "combobox" | "textbox" => cached(element, UIProperty::ValueValue),
        "progressbar" | "slider" | "spinbutton" => cached(element, UIProperty::RangeValueValue),
        _ => None,
    };
    let rect = element.get_cached_bounding_rectangle().ok()?;
    Some(Element {
        key: BuildHasherDefault::<DefaultHasher>::default().hash_one(element.get_runtime_id().ok()?),
        role,
        name: element.get_cached_name().unwrap_or_default(),
        value: value.unwrap_or_default(),
        states: states.into_iter().filter(|(_, applies)| *applies).map(|(name, _)| name).collect(),
        bounds: Bounds::from_edges(rect.get_left(), rect.get_top(), rect.get_right(), rect.get_bottom()),
        row: String::new(),
    })
}

impl UiAutomation {
    pub(super) fn connect() -> Result<Self, Error> {
        let pixels = PhysicalPixels::enter();
        let automation = UIAutomation::new().map_err(failed)?;
        let cache = automation.create_cache_request().map_err(failed)?;
        for property in PROPERTIES {
            cache.add_property(property).map_err(failed)?;
        }
        Ok(Self { walker: automation.get_control_view_walker().map_err(failed)?, automation, cache, _pixels: pixels })
    }

    /// The child of the desktop that holds the focus.
    fn focused_window(&self) -> uiautomation::Result<UIElement> {
        let desktop = self.automation.get_root_element()?;
        let mut window = self.automation.get_focused_element()?;
        let budget = Budget::start();
        while let Ok(parent) = self.walker.get_parent(&window) {
            if self.automation.compare_elements(&parent, &desktop)? || !budget.admit(0) {
                break;
            }
            window = parent;
        }
        window.build_updated_cache(&self.cache)
    }

    fn node(&self, source: &UIElement, depth: usize, budget: &Budget) -> Option<Node> {
        if source.is_cached_offscreen().ok()? {
            return None;
        }
        let element = describe(source, source.get_cached_control_type().unwrap_or(ControlType::Custom))?;
        let mut children = Vec::new();
        if !LEAF_ROLES.contains(&element.role) {
            let first = self.walker.get_first_child_build_cache(source, &self.cache).ok();
            let siblings =
                std::iter::successors(first, |child| self.walker.get_next_sibling_build_cache(child, &self.cache).ok());
            let admitted = siblings.take_while(|_| budget.admit(depth));
            children.extend(admitted.filter_map(|child| self.node(&child, depth + 1, budget)));
        }
        Some(Node {
            element,
            clips: cached(source, UIProperty::IsScrollPatternAvailable) == Some(true),
            is_page: false,
            children,
        })
    }
}

impl Accessibility for UiAutomation {
    fn tree(&mut self) -> Result<Tree, Error> {
        let budget = Budget::start();
        let roots = self.node(&self.focused_window().map_err(failed)?, 0, &budget).into_iter().collect();
        Ok(Tree { roots, is_truncated: budget.is_exceeded(), address: String::new() })
    }

    /// Browsers give a password's value as bullets. Windows' own fields give none, and so take no secret.
    fn password_length(&mut self) -> Result<Option<u32>, Error> {
        let focused = self.automation.get_focused_element_build_cache(&self.cache).map_err(failed)?;
        let bullets = cached::<String>(&focused, UIProperty::ValueValue).unwrap_or_default();
        Ok(focused.is_cached_password().map_err(failed)?.then(|| bullets.chars().count() as u32))
    }
}
