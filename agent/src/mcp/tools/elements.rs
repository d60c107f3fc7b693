//! `computer_elements`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::Bounds;
use crate::{
    computer::Computer,
    error::Result,
    mcp::response::Response,
    tools::elements::{Element, ElementFilter},
};

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct ElementsArguments {
    /// Only this role, such as button, link, textbox, password, checkbox, combobox, menuitem, tab, cell or text.
    role: Option<String>,
    /// Only those with this in their name or value.
    name: Option<String>,
    /// Include plain text and images, as either filter does.
    all: Option<bool>,
    /// 200 by default, and at most 2,000.
    limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ElementResult {
    /// Give it as `element`. It lasts as long as the control.
    id: String,
    role: String,
    name: String,
    /// Never a password's.
    value: Option<String>,
    /// Such as focused, checked, selected, expanded or disabled.
    state: Option<Vec<String>>,
    /// In the latest frame's pixels.
    bounds: Bounds,
}

impl From<Element> for ElementResult {
    fn from(Element { id, role, name, value, states, bounds }: Element) -> Self {
        let value = Some(value).filter(|value| !value.is_empty());
        Self { id, role, name, value, state: Some(states).filter(|states| !states.is_empty()), bounds: bounds.into() }
    }
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct ElementsResult {
    /// In reading order.
    elements: Vec<ElementResult>,
    /// There are more.
    truncated: bool,
}

pub(in crate::mcp) async fn elements(
    computer: Computer,
    arguments: ElementsArguments,
) -> Result<Response<ElementsResult>> {
    let ElementsArguments { role, name, all, limit } = arguments;
    let found = computer.elements(ElementFilter { role, name, all: all.unwrap_or_default(), limit }).await?;
    let summary = match (found.elements.len(), found.is_truncated) {
        (0, _) => "No element was found. Some programs describe none; work from a screenshot there.".into(),
        (count, false) => format!("Found {count}."),
        (count, true) => format!("Found {count}, and there are more. Filter them."),
    };
    let elements = found.elements.into_iter().map(Into::into).collect();
    Ok(Response::new(summary, ElementsResult { elements, truncated: found.is_truncated }))
}
