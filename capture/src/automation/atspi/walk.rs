//! Reads the shown part of a program's tree. Siblings are read concurrently, since each call is a round trip.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use futures_util::future::{FutureExt, LocalBoxFuture, join_all};

use super::{
    bus::{ACCESSIBLE, Bus, COMPONENT, DOCUMENT, Object, SELECTION, States, TEXT, VALUE},
    roles::{self, role, state},
};
use crate::automation::{Bounds, Budget, Element, LEAF_ROLES, Node, Tree};

/// AT-SPI's number for that relation.
const LABELLED_BY: u32 = 2;
/// In characters.
const MAX_VALUE_LENGTH: i32 = 1000;
/// A table with more cells than this is asked only for those on the screen.
const MAX_LISTED_CELLS: i32 = 200;
/// How far to go on from a point that has no cell, in points.
const PROBE_STEP: i32 = 8;

/// Where a window is whose program gives positions only within it.
#[derive(Clone, Copy)]
pub(super) struct WindowOrigin(pub(super) i32, pub(super) i32);

pub(super) fn key_of((program, path): &Object) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((program, path.as_str()))
}

pub(super) struct Walk<'a> {
    bus: &'a Bus,
    /// Pixels for each of the program's units.
    scale: u32,
    origin: Option<WindowOrigin>,
    budget: Budget,
    has_seen_content: Cell<bool>,
    focused_password: RefCell<Option<Object>>,
    reads_text: bool,
    /// The controls that can take the focus, by their keys.
    focusable: RefCell<HashMap<u64, Object>>,
    /// The outermost page, and its depth.
    page: RefCell<Option<(usize, Object)>>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(bus: &'a Bus, scale: u32, origin: Option<WindowOrigin>, reads_text: bool) -> Self {
        Self {
            bus,
            scale,
            origin,
            budget: Budget::start(),
            has_seen_content: Cell::new(false),
            focused_password: RefCell::new(None),
            reads_text,
            focusable: RefCell::default(),
            page: RefCell::default(),
        }
    }

    pub(super) async fn tree(&self, windows: &[Object]) -> Tree {
        let roots = self.nodes(windows.into(), 0).await;
        let mut address = None;
        if let Some((_, page)) = self.page.take() {
            // The second name is Firefox's.
            let mut attributes = self.bus.attributes(&page, DOCUMENT).await;
            address = attributes.remove("URI").or(attributes.remove("DocURL"));
        }
        Tree { roots, is_truncated: self.budget.is_exceeded(), address: address.unwrap_or_default() }
    }

    pub(super) fn take_focusable(&self) -> HashMap<u64, Object> {
        self.focusable.take()
    }

    /// Whether there was a loaded web page, or a dialog.
    pub(super) fn has_seen_content(&self) -> bool {
        self.has_seen_content.get()
    }

    pub(super) fn focused_password(&self) -> Option<Object> {
        self.focused_password.take()
    }

    fn nodes(&self, objects: Vec<Object>, depth: usize) -> LocalBoxFuture<'_, Vec<Node>> {
        let read = async move {
            let admitted = objects.into_iter().take_while(|_| self.budget.admit(depth));
            let in_time = async |object| {
                let node = tokio::time::timeout_at(self.budget.deadline().into(), self.shown_states(&object)).await;
                self.node(object, node.ok()??, depth).await
            };
            join_all(admitted.map(in_time)).await.into_iter().flatten().collect()
        };
        read.boxed_local()
    }

    async fn shown_states(&self, object: &Object) -> Option<States> {
        self.bus.states(object).await.filter(|states| states.has(state::SHOWING))
    }

    async fn node(&self, object: Object, states: States, depth: usize) -> Option<Node> {
        let role = self.bus.role(&object).await?;
        let role_name = roles::role_name(role, states);
        let is_page = role == role::DOCUMENT_WEB;
        if role_name == "dialog" || is_page && !states.has(state::BUSY) && self.is_built(&object).await {
            self.has_seen_content.set(true);
        }
        if role == role::PASSWORD && states.has(state::FOCUSED) {
            self.focused_password.replace(Some(object.clone()));
        }
        if states.has(state::FOCUSABLE) || states.has(state::FOCUSED) || role_name == "combobox" {
            self.focusable.borrow_mut().insert(key_of(&object), object.clone());
        }
        if is_page && self.page.borrow().as_ref().is_none_or(|(outer, _)| depth < *outer) {
            self.page.replace(Some((depth, object.clone())));
        }
        let has_text = states.has(state::EDITABLE) || ["terminal", "textbox"].contains(&role_name);
        let value = async { if has_text && !self.reads_text { None } else { self.value(&object, role_name).await } };
        let clips = roles::clips(role);
        let name = async { if role_name.is_empty() { None } else { self.name(&object, states).await } };
        let bounds = async { if role_name.is_empty() && !clips { None } else { self.bounds(&object).await } };
        let children = async {
            if LEAF_ROLES.contains(&role_name) {
                return Vec::new();
            }
            self.nodes(self.children(&object, states).await, depth + 1).await
        };
        let (name, value, bounds, children) = tokio::join!(name, value, bounds, children);
        let element = Element {
            key: key_of(&object),
            role: role_name,
            name: name.unwrap_or_default(),
            value: value.unwrap_or_default(),
            states: roles::state_names(states, role_name),
            bounds: bounds.unwrap_or_default(),
            row: String::new(),
        };
        Some(Node { element, clips: clips && bounds.is_some(), is_page, children })
    }

    /// A large page has only its root for a while. So has a blank one, which has no title.
    async fn is_built(&self, page: &Object) -> bool {
        self.bus.property::<i32>(page, ACCESSIBLE, "ChildCount").await > Some(0)
            || self.bus.name(page).await.is_some_and(|name| ["", "about:blank"].contains(&name.as_str()))
    }

    /// GTK names few controls, so their label stands in, or their tooltip.
    async fn name(&self, object: &Object, states: States) -> Option<String> {
        let bus = self.bus;
        let name = bus.name(object).await?;
        if !name.is_empty() || !states.has(state::FOCUSABLE) {
            return Some(name);
        }
        let relations: Vec<(u32, Vec<Object>)> = bus.call(object, ACCESSIBLE, "GetRelationSet", &()).await?;
        match relations.iter().find(|(kind, _)| *kind == LABELLED_BY).and_then(|(_, labels)| labels.first()) {
            Some(label) => bus.name(label).await,
            None => bus.property(object, ACCESSIBLE, "Description").await,
        }
    }

    async fn bounds(&self, object: &Object) -> Option<Bounds> {
        let Bounds { x, y, width, height } = self.bus.extents(object, self.origin.is_some()).await?;
        // GTK gives this for a control that is not laid out.
        if (x, y) == (-1, -1) || x == i32::MIN {
            return None;
        }
        let WindowOrigin(left, top) = self.origin.unwrap_or(WindowOrigin(0, 0));
        let place = |at: i32, origin: i32| at.saturating_mul(self.scale as i32).saturating_add(origin);
        let [width, height] = [width, height].map(|length| length.saturating_mul(self.scale));
        Some(Bounds { x: place(x, left), y: place(y, top), width, height })
    }

    pub(super) async fn value(&self, object: &Object, role_name: &str) -> Option<String> {
        let bus = self.bus;
        let text = async || {
            let length: i32 = bus.property(object, TEXT, "CharacterCount").await?;
            let text: String = bus.call(object, TEXT, "GetText", &(0, length.min(MAX_VALUE_LENGTH))).await?;
            // This character stands for a child.
            Some(text.replace('\u{FFFC}', "")).filter(|text| !text.is_empty())
        };
        let number = async || Some(bus.property::<f64>(object, VALUE, "CurrentValue").await?.to_string());
        match role_name {
            "textbox" | "terminal" => text().await,
            "progressbar" | "slider" => number().await,
            "spinbutton" => match text().await {
                None => number().await,
                text => text,
            },
            "combobox" => match self.choice(object).await {
                Some(choice) => bus.name(&choice).await,
                None => text().await,
            },
            _ => None,
        }
    }

    /// GTK has a combo box's selection on the box, and Chromium on its list.
    async fn choice(&self, combobox: &Object) -> Option<Object> {
        let selected = async |object| self.bus.find(object, SELECTION, "GetSelectedChild", &0).await;
        if let Some(choice) = selected(combobox).await {
            return Some(choice);
        }
        selected(&self.bus.find(combobox, ACCESSIBLE, "GetChildAtIndex", &0).await?).await
    }

    async fn children(&self, object: &Object, states: States) -> Vec<Object> {
        if states.has(state::MANAGES_DESCENDANTS)
            && self.bus.property::<i32>(object, ACCESSIBLE, "ChildCount").await > Some(MAX_LISTED_CELLS)
        {
            return self.cells_on_screen(object).await.unwrap_or_default();
        }
        self.bus.children(object).await
    }

    /// Asks for the cell at each point, row by row.
    async fn cells_on_screen(&self, table: &Object) -> Option<Vec<Object>> {
        let in_window = self.origin.is_some();
        let area = self.bus.extents(table, in_window).await?;
        let mut cells = Vec::new();
        let mut y = area.y;
        while y < area.bottom() {
            let mut next_y = y.saturating_add(PROBE_STEP);
            let mut x = area.x.saturating_add(PROBE_STEP);
            while x < area.right() {
                if self.budget.is_exceeded() {
                    return Some(cells);
                }
                let point = (x, y, u32::from(in_window));
                let Some(cell) = self.bus.find(table, COMPONENT, "GetAccessibleAtPoint", &point).await else { break };
                let bounds = self.bus.extents(&cell, in_window).await.unwrap_or_default();
                x = x.max(bounds.right()).saturating_add(PROBE_STEP);
                next_y = next_y.max(bounds.bottom().saturating_add(PROBE_STEP / 2));
                if !cells.contains(&cell) {
                    cells.push(cell);
                }
            }
            y = next_y;
        }
        Some(cells)
    }
}
