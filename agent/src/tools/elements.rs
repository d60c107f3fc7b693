//! Listing the controls that can be seen.

use crate::{
    computer::Computer,
    error::{Error, Result},
    frames::Frame,
    geometry::Bounds,
    limits::check_range,
    selector::{Listed, normalize},
    session::{Permission, View},
};

const DEFAULT_LIMIT: u32 = 200;
/// Left out unless they are asked for.
const PLAIN_ROLES: [&str; 3] = ["image", "listitem", "text"];

/// A control, as its program describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Element {
    /// Such as `e12`. It stays the same for as long as the control exists.
    pub id: String,
    /// As ARIA names it, such as `button` or `textbox`; or `text`, `password` or `date`.
    pub role: String,
    /// Its label or its text, cut to 300 bytes.
    pub name: String,
    /// What a field holds, cut to 600 bytes. Always empty for a password.
    pub value: String,
    /// Those that apply of `focused`, `checked`, `mixed`, `expanded`, `pressed`, `selected`, `required`, `invalid`,
    /// `readonly` and `disabled`.
    pub states: Vec<String>,
    /// Its visible part.
    pub bounds: Bounds,
}

impl Element {
    pub(crate) fn new(Listed { id, element }: Listed, frame: &Frame) -> Self {
        Self {
            id,
            states: element.states.split_whitespace().map(Into::into).collect(),
            bounds: frame.desktop_to_image(element.bounds),
            role: element.role,
            name: element.name,
            value: element.value,
        }
    }
}

/// The request of [`Computer::elements`]. The default is the first 200, without plain text and images.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ElementFilter {
    /// Only those with this role.
    pub role: Option<String>,
    /// Only those with this in their name or value, in any case.
    pub name: Option<String>,
    /// Include plain text and images, as either filter does.
    pub all: bool,
    /// At most 2,000.
    pub limit: Option<u32>,
}

/// The output of [`Computer::elements`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Elements {
    /// In reading order.
    pub elements: Vec<Element>,
    /// Whether there are more.
    pub is_truncated: bool,
}

impl Computer {
    /// Lists the visible controls of the active window, and of the menus and dialogs over it. It needs no control.
    pub async fn elements(&self, filter: ElementFilter) -> Result<Elements, Error> {
        let _call = self.session.begin_call(Permission::Control, &self.cancellation).await?;
        let limit = filter.limit.unwrap_or(DEFAULT_LIMIT);
        check_range("limit", limit, 1..=2000)?;
        let frame = self.session.frame_for_bounds().await?;
        let View { listed: mut all, is_truncated, .. } = self.session.list_elements().await?;
        let [role, name] =
            [filter.role, filter.name].map(|text| text.map(|text| normalize(&text)).filter(|text| !text.is_empty()));
        let includes_plain = filter.all || role.is_some() || name.is_some();
        all.retain(|listed| {
            (includes_plain || !PLAIN_ROLES.contains(&listed.element.role.as_str()))
                && role.as_ref().is_none_or(|role| listed.element.role == *role)
                && name.as_ref().is_none_or(|name| listed.contains(name))
        });
        let is_truncated = is_truncated || all.len() > limit as usize;
        let elements = all.into_iter().take(limit as usize).map(|listed| Element::new(listed, &frame)).collect();
        Ok(Elements { elements, is_truncated })
    }
}
