//! Reads the controls of the focused window through macOS's accessibility API.

use framewire_sys::macos::UiElement;

use super::displays::displays;
use crate::{
    Error, Monitor,
    automation::{Accessibility, Bounds, Budget, Element, LEAF_ROLES, Node, Tree},
    support::arrangement::{LogicalMonitor, to_pixel_layout},
};

const SECURE_TEXT_FIELD: &str = "AXSecureTextField";

pub(super) struct Ax {
    system: UiElement,
    monitors: Vec<(LogicalMonitor, Monitor)>,
}

fn role_name(role: &str, subrole: &str) -> &'static str {
    match (role, subrole) {
        (_, SECURE_TEXT_FIELD) => "password",
        (_, "AXTabButton") => "tab",
        (_, "AXSwitch") => "switch",
        ("AXSheet", _) | (_, "AXDialog") => "dialog",
        ("AXButton" | "AXDisclosureTriangle" | "AXMenuButton", _) => "button",
        ("AXCell", _) => "cell",
        ("AXCheckBox", _) => "checkbox",
        ("AXComboBox" | "AXPopUpButton", _) => "combobox",
        ("AXDateField", _) => "date",
        ("AXHeading", _) => "heading",
        ("AXImage", _) => "image",
        ("AXIncrementor", _) => "spinbutton",
        ("AXLink", _) => "link",
        ("AXMenuBarItem" | "AXMenuItem", _) => "menuitem",
        ("AXProgressIndicator", _) => "progressbar",
        ("AXRadioButton", _) => "radio",
        ("AXSlider", _) => "slider",
        ("AXStaticText", _) => "text",
        ("AXTextArea" | "AXTextField", _) => "textbox",
        _ => "",
    }
}

/// Adds the name, the value and the states.
fn describe(source: &UiElement, element: Element) -> Element {
    let role = element.role;
    let text = |attribute| source.text(attribute).filter(|text| !text.is_empty());
    let label = || source.element("AXTitleUIElement")?.text("AXValue");
    let name =
        if role == "text" { text("AXValue") } else { text("AXTitle").or_else(|| text("AXDescription")).or_else(label) };
    let value = match role {
        "combobox" | "textbox" => text("AXValue"),
        "progressbar" | "slider" | "spinbutton" => source.number("AXValue").map(|number| number.to_string()),
        _ => None,
    };
    let toggle = ["checkbox", "radio", "switch"].contains(&role).then(|| source.number("AXValue")).flatten();
    let states = [
        ("focused", source.flag("AXFocused") == Some(true)),
        ("checked", toggle == Some(1.0)),
        ("mixed", toggle == Some(2.0)),
        ("expanded", source.flag("AXExpanded") == Some(true)),
        ("selected", source.flag("AXSelected") == Some(true)),
        ("disabled", source.flag("AXEnabled") == Some(false)),
    ];
    let states = states.into_iter().filter(|(_, applies)| *applies).map(|(name, _)| name).collect();
    Element { name: name.unwrap_or_default(), value: value.unwrap_or_default(), states, ..element }
}

impl Ax {
    pub(super) fn connect() -> Result<Self, Error> {
        let hint =
            "Switch on the program that starts framewire in System Settings > Privacy & Security > Accessibility.";
        let system = UiElement::system().ok_or_else(|| Error::refused("macOS does not let controls be read.", hint))?;
        let logical: Vec<_> = displays()?.into_iter().map(|display| display.logical).collect();
        let monitors = to_pixel_layout(&logical);
        Ok(Self { system, monitors: logical.into_iter().zip(monitors).collect() })
    }

    /// From points to pixels, by the scale of the monitor that it overlaps most. `None` if it is on none.
    fn to_pixels(&self, [origin, extent]: [[f64; 2]; 2]) -> Option<Bounds> {
        let overlap = |(logical, _): &(LogicalMonitor, Monitor)| {
            let along = |axis: usize| {
                let end = (origin[axis] + extent[axis]).min(logical.origin[axis] + logical.extent[axis]);
                (end - origin[axis].max(logical.origin[axis])).max(0.0)
            };
            (along(0) * along(1)).ceil() as u64
        };
        let (logical, monitor) =
            self.monitors.iter().max_by_key(|each| overlap(each)).filter(|each| overlap(each) > 0)?;
        let density = f64::from(logical.pixels.width) / logical.extent[0];
        let [x, y] = [0, 1].map(|axis| ((origin[axis] - logical.origin[axis]) * density) as i32);
        let [width, height] = extent.map(|points| (points * density) as u32);
        Some(Bounds { x: monitor.x.saturating_add(x), y: monitor.y.saturating_add(y), width, height })
    }

    /// A closed menu has no size, and is left out with its items.
    fn node(&self, source: &UiElement, depth: usize, budget: &Budget) -> Option<Node> {
        let bounds = self.to_pixels(source.frame()?)?;
        let native_role = source.text("AXRole")?;
        let role = role_name(&native_role, &source.text("AXSubrole").unwrap_or_default());
        let mut children = Vec::new();
        if !LEAF_ROLES.contains(&role) {
            let has_rows = ["AXOutline", "AXTable"].contains(&native_role.as_str());
            let rows = has_rows.then(|| source.elements("AXVisibleRows")).flatten();
            let all = rows.or_else(|| source.elements("AXChildren")).unwrap_or_default();
            let admitted = all.iter().take_while(|_| budget.admit(depth));
            children.extend(admitted.filter_map(|child| self.node(child, depth + 1, budget)));
        }
        let element = Element { key: source.key(), role, bounds, ..Element::default() };
        let element = if role.is_empty() { element } else { describe(source, element) };
        Some(Node { element, clips: native_role == "AXScrollArea", is_page: false, children })
    }
}

impl Accessibility for Ax {
    fn tree(&mut self) -> Result<Tree, Error> {
        let Some(program) = self.system.element("AXFocusedApplication") else { return Ok(Tree::default()) };
        let budget = Budget::start();
        let root = |attribute| self.node(&program.element(attribute)?, 0, &budget);
        let roots = ["AXMenuBar", "AXFocusedWindow"].into_iter().filter_map(root).collect();
        Ok(Tree { roots, is_truncated: budget.is_exceeded(), address: String::new() })
    }

    fn password_length(&mut self) -> Result<Option<u32>, Error> {
        let focused = self.system.element("AXFocusedUIElement");
        let field = focused.filter(|focused| focused.text("AXSubrole").as_deref() == Some(SECURE_TEXT_FIELD));
        Ok(field.map(|field| field.number("AXNumberOfCharacters").unwrap_or_default() as u32))
    }
}
