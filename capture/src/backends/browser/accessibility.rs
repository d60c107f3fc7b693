//! Reads the active page's controls through DevTools, for a browser without a window of framewire's. Frames within the
//! page are left out.

use std::{collections::HashMap, sync::Arc};

use serde_json::json;

use super::{
    client::{Client, TabState},
    page_tree,
};
use crate::{
    Error,
    automation::{Accessibility, Bounds, Element, Node, Tree},
};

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
        self.page_key = u64::from(tab.tab.id) << 48 ^ tab.loads << 32;
        self.parents = page_tree::parents(&snapshot);
        let bounds = Bounds { x: 0, y: 0, width: size.width, height: size.height };
        let children = page_tree::root(&tree, &snapshot, size.width, self.page_key).into_iter().collect();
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
