//! Finds a point at which a click reaches a control of a web page. A link may wrap, and a banner may lie over a button.

use super::{
    bounds::Bounds,
    elements::{Accessibility, Element, Node, first_text},
};
use crate::Error;

/// How far from its edges a control is tried, in pixels.
const INSET: u32 = 6;
/// What is at most this much larger than the control is taken as its painted face, as over a styled checkbox.
const FACE_MARGIN: u32 = 24;

pub enum Aim {
    /// The control's visible part, and a point in it.
    At(Bounds, (i32, i32)),
    /// With the text of what lies over it.
    Covered(String),
    Gone,
}

/// The centre comes first.
fn candidates(bounds: Bounds) -> impl Iterator<Item = (i32, i32)> {
    let along = |start: i32, length: u32| {
        let inset = INSET.min(length / 2);
        [length / 2, inset, length - 1 - inset.min(length - 1)].map(|offset| start.saturating_add_unsigned(offset))
    };
    let columns = along(bounds.x, bounds.width);
    along(bounds.y, bounds.height).into_iter().flat_map(move |y| columns.map(|x| (x, y)))
}

/// The text of what takes a click in place of `target`. `None` if the click will do all the same.
fn cover_text(target: &Element, path: &[&Node], hit: &[&Node]) -> Option<String> {
    let shared = path.iter().zip(hit).take_while(|(a, b)| a.element.key == b.element.key).count();
    let cover = hit.get(shared)?;
    let name = Some(cover.element.name.as_str()).filter(|name| !name.is_empty());
    let text = name.or_else(|| first_text(&cover.children)).unwrap_or_default().trim();
    let Bounds { width, height, .. } = cover.element.bounds;
    let is_face = !cover.element.bounds.is_empty()
        && width <= target.bounds.width + FACE_MARGIN
        && height <= target.bounds.height + FACE_MARGIN;
    let is_label = !text.is_empty() && target.name.contains(text);
    (!is_face && !is_label).then(|| text.into())
}

pub fn aim(accessibility: &mut dyn Accessibility, key: u64) -> Result<Aim, Error> {
    let tree = accessibility.tree()?;
    let Some(target) = tree.clone().into_elements().into_iter().find(|element| element.key == key) else {
        return Ok(Aim::Gone);
    };
    let path = tree.path_to(key);
    let is_testable = path.iter().any(|node| node.is_page) && !target.role.starts_with("menuitem");
    let mut fallback = None;
    for point in candidates(target.bounds) {
        let keys = if is_testable { accessibility.hit_test(point) } else { Vec::new() };
        if keys.is_empty() || keys.contains(&key) {
            return Ok(Aim::At(target.bounds, point));
        }
        fallback.get_or_insert_with(|| {
            let hit = keys.iter().map(|&key| tree.path_to(key)).find(|path| !path.is_empty());
            cover_text(&target, &path, &hit.unwrap_or_default()).map_or(Aim::At(target.bounds, point), Aim::Covered)
        });
    }
    Ok(fallback.unwrap_or(Aim::Gone))
}
