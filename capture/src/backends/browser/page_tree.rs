//! A page's controls, from DevTools' accessibility tree and DOM snapshot.

use std::collections::HashMap;

use serde_json::Value;

use crate::automation::{Bounds, Element, Node};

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

/// Each node's parent, by their backend ids.
pub(super) fn parents(snapshot: &Value) -> HashMap<u64, u64> {
    let nodes = &snapshot["documents"][0]["nodes"];
    let pair =
        |(id, parent): (&Value, &Value)| id.as_u64().zip(nodes["backendNodeId"][parent.as_u64()? as usize].as_u64());
    items(&nodes["backendNodeId"]).zip(items(&nodes["parentIndex"])).filter_map(pair).collect()
}

struct Page<'a> {
    nodes: HashMap<&'a str, &'a Value>,
    layouts: HashMap<u64, Layout>,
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

/// In the pixels of a picture that is `width` wide. `key` distinguishes this page's nodes from those of other pages.
pub(super) fn root(tree: &Value, snapshot: &Value, width: u32, key: u64) -> Option<Node> {
    let nodes = items(&tree["nodes"]).filter_map(|node| Some((node["nodeId"].as_str()?, node))).collect();
    Page { nodes, layouts: layouts(snapshot, width), key }.node(&tree["nodes"][0]["nodeId"], 0)
}
