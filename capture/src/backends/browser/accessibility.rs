//! Reads the active page's controls through DevTools, for a browser without a window of framewire's. Frames within the
//! page are left out.

use std::{collections::HashMap, sync::Arc};

use serde_json::{Value, json};

use super::client::{Client, TabState};
use crate::{
    Error,
    automation::{Accessibility, Bounds, Element, Node, Tree},
};

const MAX_DEPTH: usize = 100;
const ROLES: [&str; 23] = [
    "alert",
    "button",
    "cell",
    "checkbox",
    "columnheader",
    "combobox",
    "dialog",
    "heading",
    "image",
    "link",
    "listitem",
    "menuitem",
    "menuitemcheckbox",
    "menuitemradio",
    "option",
    "progressbar",
    "radio",
    "rowheader",
    "slider",
    "spinbutton",
    "switch",
    "tab",
    "treeitem",
];
const STATES: [&str; 9] =
    ["focused", "checked", "expanded", "pressed", "selected", "required", "invalid", "readonly", "disabled"];
const PASSWORD_LENGTH: &str = r#"{
  let field = document.activeElement;
  while (field?.shadowRoot?.activeElement) field = field.shadowRoot.activeElement;
  field?.localName === "input" && field.type === "password" ? field.value.length : null;
}"#;

pub(super) struct PageAccessibility {
    client: Arc<Client>,
    /// That of the last tree's page, and the backend id of each of its nodes' parents.
    page_key: u64,
    parents: HashMap<u64, u64>,
}

/// What the accessibility tree does not say of a DOM node.
struct Layout {
    bounds: Bounds,
    is_password: bool,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// By each node's backend id, in the pixels of a picture that is `width` wide.
fn layouts(snapshot: &Value, width: u32) -> HashMap<u64, Layout> {
    let document = &snapshot["documents"][0];
    let number = |value: &Value| value.as_f64().unwrap_or_default();
    let text = |index: &Value| index.as_u64().and_then(|index| snapshot["strings"][index as usize].as_str());
    // The first box is the viewport's.
    let scale = f64::from(width) / number(&document["layout"]["bounds"][0][2]).max(1.0);
    let scroll = [&document["scrollOffsetX"], &document["scrollOffsetY"]].map(number);
    let describe = |(index, edges): (&Value, &Value)| {
        let index = index.as_u64()? as usize;
        let [x, y, width, height] = [0, 1, 2, 3].map(|at| number(&edges[at]));
        let [left, top, right, bottom] = [x - scroll[0], y - scroll[1], x + width - scroll[0], y + height - scroll[1]]
            .map(|at| (at * scale).round() as i32);
        let attributes = document["nodes"]["attributes"][index].as_array().map_or(&[][..], Vec::as_slice);
        let is_password = attributes.chunks_exact(2).any(|pair| {
            text(&pair[0]) == Some("type") && text(&pair[1]).is_some_and(|kind| kind.eq_ignore_ascii_case("password"))
        });
        let layout = Layout { bounds: Bounds::from_edges(left, top, right, bottom), is_password };
        Some((document["nodes"]["backendNodeId"][index].as_u64()?, layout))
    };
    items(&document["layout"]["nodeIndex"]).zip(items(&document["layout"]["bounds"])).filter_map(describe).collect()
}

fn parents(snapshot: &Value) -> HashMap<u64, u64> {
    let nodes = &snapshot["documents"][0]["nodes"];
    let pair =
        |(id, parent): (&Value, &Value)| id.as_u64().zip(nodes["backendNodeId"][parent.as_u64()? as usize].as_u64());
    items(&nodes["backendNodeId"]).zip(items(&nodes["parentIndex"])).filter_map(pair).collect()
}

struct Page<'a> {
    nodes: HashMap<&'a str, &'a Value>,
    layouts: HashMap<u64, Layout>,
    /// Distinguishes this page's nodes from those of other pages.
    key: u64,
}

impl Page<'_> {
    fn node(&mut self, id: &Value, depth: usize) -> Option<Node> {
        let node = self.nodes.remove(id.as_str()?).filter(|_| depth < MAX_DEPTH)?;
        let id = node["backendDOMNodeId"].as_u64().unwrap_or_default();
        let layout = self.layouts.get(&id);
        let role = match node["role"]["value"].as_str().unwrap_or_default() {
            _ if layout.is_some_and(|layout| layout.is_password) => "password",
            _ if node["ignored"] == true => "",
            "StaticText" => "text",
            "Date" | "DateTime" | "InputTime" => "date",
            "alertdialog" => "dialog",
            "gridcell" => "cell",
            "searchbox" | "textbox" => "textbox",
            other => ROLES.into_iter().find(|&role| role == other).unwrap_or_default(),
        };
        let is_set = |state: &&str| {
            let property = items(&node["properties"]).find(|property| property["name"] == *state);
            property.map(|property| &property["value"]["value"]).is_some_and(|value| *value == true || *value == "true")
        };
        let value = match &node["value"]["value"] {
            _ if role == "password" => String::new(),
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => String::new(),
        };
        let is_editable =
            role == "combobox" && items(&node["properties"]).any(|property| property["name"] == "editable");
        let element = Element {
            key: self.key ^ id,
            role,
            name: node["name"]["value"].as_str().unwrap_or_default().into(),
            value,
            states: STATES.into_iter().filter(is_set).chain(is_editable.then_some("editable")).collect(),
            bounds: layout.map(|layout| layout.bounds).unwrap_or_default(),
            row: String::new(),
        };
        let children = items(&node["childIds"]).filter(|_| !["password", "text", "textbox"].contains(&role));
        Some(Node {
            element,
            clips: false,
            is_page: depth == 0,
            children: children.filter_map(|child| self.node(child, depth + 1)).collect(),
        })
    }
}

impl PageAccessibility {
    pub(super) fn new(client: Arc<Client>) -> Self {
        Self { client, page_key: 0, parents: HashMap::new() }
    }

    fn node_at(&self, (x, y): (i32, i32)) -> Option<u64> {
        let tab = self.active_tab().ok()?;
        let scale = format!("innerWidth / {}", tab.size?.width);
        let expression = format!("document.elementFromPoint({x} * {scale}, {y} * {scale})");
        let found = self.client.call(&tab.session, "Runtime.evaluate", json!({ "expression": expression })).ok()?;
        let object = json!({ "objectId": found["result"]["objectId"] });
        let described = self.client.call(&tab.session, "DOM.describeNode", object.clone());
        self.client.send(&tab.session, "Runtime.releaseObject", object).ok()?;
        described.ok()?["node"]["backendNodeId"].as_u64()
    }

    fn active_tab(&self) -> Result<TabState, Error> {
        let tab = self.client.tab(None)?;
        tab.dialog.as_ref().map_or(Ok(()), |dialog| Err(super::input::blocked_by(dialog)))?;
        Ok(tab)
    }
}

impl Accessibility for PageAccessibility {
    fn tree(&mut self) -> Result<Tree, Error> {
        let tab = self.active_tab()?;
        let size = tab.size.unwrap_or_default();
        let tree = self.client.call(&tab.session, "Accessibility.getFullAXTree", json!({}))?;
        let snapshot =
            self.client.call(&tab.session, "DOMSnapshot.captureSnapshot", json!({ "computedStyles": [] }))?;
        let mut page = Page {
            nodes: items(&tree["nodes"]).filter_map(|node| Some((node["nodeId"].as_str()?, node))).collect(),
            layouts: layouts(&snapshot, size.width),
            key: u64::from(tab.tab.id) << 48 ^ tab.loads << 32,
        };
        (self.page_key, self.parents) = (page.key, parents(&snapshot));
        let bounds = Bounds { x: 0, y: 0, width: size.width, height: size.height };
        let children = page.node(&tree["nodes"][0]["nodeId"], 0).into_iter().collect();
        let viewport =
            Node { element: Element { bounds, ..Element::default() }, clips: true, is_page: false, children };
        Ok(Tree { roots: vec![viewport], is_truncated: false, address: tab.tab.url })
    }

    fn hit_test(&mut self, point: (i32, i32)) -> Vec<u64> {
        let ids = std::iter::successors(self.node_at(point), |id| self.parents.get(id).copied());
        ids.take(self.parents.len() + 1).map(|id| self.page_key ^ id).collect()
    }

    fn password_length(&mut self) -> Result<Option<u32>, Error> {
        let tab = self.active_tab()?;
        let reply = self.client.call(
            &tab.session,
            "Runtime.evaluate",
            json!({ "expression": PASSWORD_LENGTH, "silent": true }),
        )?;
        Ok(reply["result"]["value"].as_u64().and_then(|length| length.try_into().ok()))
    }
}
