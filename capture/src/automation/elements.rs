//! The trait through which controls are read, and the reduction of an accessibility tree to the controls that can be seen.

use std::{collections::HashSet, ops::Range};

use super::bounds::Bounds;
use crate::Error;

/// These have no controls inside them. A password's children could spell it.
pub const LEAF_ROLES: [&str; 7] = ["button", "checkbox", "password", "radio", "slider", "spinbutton", "textbox"];
const TEXT: &str = "text";
/// In elements.
const MAX_ROW_LENGTH: usize = 60;
/// These lie over all other controls, wherever they stand in the tree.
const MENU_ITEMS: [&str; 3] = ["menuitem", "menuitemcheckbox", "menuitemradio"];
/// Without a name or a value, these say nothing, and nothing can be done with them.
const PASSIVE_ROLES: [&str; 9] =
    [TEXT, "alert", "cell", "columnheader", "heading", "image", "listitem", "rowheader", "status"];

/// A reader of one system's accessibility tree. It stays on the thread that created it.
pub trait Accessibility {
    /// The active window, and the menus over it.
    fn tree(&mut self) -> Result<Tree, Error>;

    /// Like `tree`, but where the system allows that, without reading the text in any field.
    fn outline(&mut self) -> Result<Tree, Error> {
        self.tree()
    }

    /// A control of the last tree, as it is now. `None` if it is gone.
    fn field(&mut self, key: u64) -> Option<Field> {
        let element = self.tree().ok()?.path_to(key).last()?.element.clone();
        Some(Field {
            is_focused: element.states.contains(&"focused"),
            is_password: element.role == "password",
            length: element.value.chars().count() as u32,
            hints: String::new(),
        })
    }

    /// What a control of the last tree holds now. `None` if it is gone.
    fn value(&mut self, key: u64) -> Option<String> {
        Some(self.tree().ok()?.path_to(key).last()?.element.value.clone())
    }

    /// The number of characters in the password field that has the keyboard focus. `None` if none has it.
    fn password_length(&mut self) -> Result<Option<u32>, Error>;

    /// The keys of what a click on a web page of the last tree would hit, and of its ancestors. Empty if not known.
    fn hit_test(&mut self, _point: (i32, i32)) -> Vec<u64> {
        Vec::new()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Element {
    /// The same for as long as the program keeps the control.
    pub key: u64,
    /// As ARIA names it, or `text` or `password`. Empty for a mere container.
    pub role: &'static str,
    pub name: String,
    /// Empty for a password.
    pub value: String,
    pub states: Vec<&'static str>,
    pub bounds: Bounds,
    /// The first text of the table row or the line that a control is in. [`Tree::into_elements`] sets it.
    pub row: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Field {
    pub is_focused: bool,
    pub is_password: bool,
    /// In characters.
    pub length: u32,
    /// Its placeholder, and the names that its program has for it.
    pub hints: String,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub element: Element,
    /// Whether its descendants are hidden outside its bounds.
    pub clips: bool,
    /// Whether it is a web page's root.
    pub is_page: bool,
    pub children: Vec<Node>,
}

#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub roots: Vec<Node>,
    /// The reader ran out of time or met its limit on nodes, or the program is still building it.
    pub is_truncated: bool,
    /// That of the outermost web page, if the system tells it.
    pub address: String,
}

fn path_to(nodes: &[Node], key: u64) -> Vec<&Node> {
    for node in nodes {
        let mut path = if node.element.key == key { Vec::new() } else { path_to(&node.children, key) };
        if node.element.key == key || !path.is_empty() {
            path.insert(0, node);
            return path;
        }
    }
    Vec::new()
}

impl Tree {
    /// From the root to the node with this key. Empty if there is none.
    pub fn path_to(&self, key: u64) -> Vec<&Node> {
        path_to(&self.roots, key)
    }

    /// In reading order, each cut to its visible part, and without those that a click would not reach.
    pub fn into_elements(self) -> Vec<Element> {
        let mut list = List::default();
        list.add_all(self.roots, None, "");
        let is_menu_item = |element: &Element| MENU_ITEMS.contains(&element.role);
        let menus: Vec<_> = list.elements.iter().filter(|item| is_menu_item(item)).map(|item| item.bounds).collect();
        let is_covered = |index: usize, element: &Element| {
            let under_dialog = |(bounds, contents): &(Bounds, Range<usize>)| {
                index < contents.start && bounds.covers_centre_of(element.bounds)
            };
            list.dialogs.iter().any(under_dialog)
                || !is_menu_item(element) && menus.iter().any(|item| item.covers_centre_of(element.bounds))
        };
        let visible = list.elements.iter().enumerate().filter(|(index, element)| !is_covered(*index, element));
        // Chromium has a prompt both in its window and as a pop-up.
        let mut seen = HashSet::new();
        visible.filter(|(_, element)| seen.insert(element.key)).map(|(_, element)| element.clone()).collect()
    }
}

#[derive(Default)]
struct List {
    elements: Vec<Element>,
    /// Each one's bounds, and the indices of itself and its descendants.
    dialogs: Vec<(Bounds, Range<usize>)>,
}

impl List {
    /// `said` is the name of the nearest ancestor that is listed, which need not be said again.
    fn add_all(&mut self, siblings: Vec<Node>, clip: Option<Bounds>, said: &str) {
        let mut run_of_text = None::<usize>;
        for Node { mut element, clips, children, .. } in siblings {
            element.bounds = clip.map_or(element.bounds, |clip| element.bounds.intersection(clip));
            let inner_clip = if clips { Some(element.bounds) } else { clip };
            if element.role == "option" && element.name.is_empty() {
                element.name = first_text(&children).unwrap_or_default().into();
            }
            let name = element.name.split_whitespace().collect::<Vec<_>>().join(" ");
            let is_mute = element.value.is_empty() && (name.is_empty() || said.contains(&name));
            let is_listed = !(element.role.is_empty()
                || element.bounds.is_empty()
                || is_mute && PASSIVE_ROLES.contains(&element.role));
            let start = self.elements.len();
            let (role, bounds) = (element.role, element.bounds);
            let previous = run_of_text.take().filter(|&index| role == TEXT && index + 1 == start);
            match previous {
                _ if !is_listed => {}
                // A sentence comes in one piece for each change of style.
                Some(index) if children.is_empty() && is_on_same_line(self.elements[index].bounds, bounds) => {
                    let text = &mut self.elements[index];
                    text.name = format!("{} {name}", text.name);
                    text.bounds = text.bounds.union(bounds);
                    run_of_text = Some(index);
                }
                _ => {
                    run_of_text = (role == TEXT).then_some(start);
                    self.elements.push(Element { name: name.clone(), ..element });
                }
            }
            self.add_all(children, inner_clip, if is_listed { &name } else { said });
            name_row(&mut self.elements[start..]);
            if role == "dialog" && is_listed {
                self.dialogs.push((bounds, start..self.elements.len()));
            }
        }
    }
}

/// `group` is a node and its descendants. If they lie in one row, that is named after its first text.
fn name_row(group: &mut [Element]) {
    let is_passive = |element: &Element| PASSIVE_ROLES.contains(&element.role);
    let is_text = |element: &Element| is_passive(element) || element.role == "link";
    let (Some(first), true) =
        (group.iter().position(|each| is_text(each) && each.role != "listitem"), group.len() <= MAX_ROW_LENGTH)
    else {
        return;
    };
    let Element { name, bounds, .. } = group[first].clone();
    if group.iter().all(|each| each.bounds.y < bounds.bottom() && bounds.y < each.bounds.bottom()) {
        let is_named_by = |each: &&mut Element| {
            !is_passive(each) && each.row.is_empty() && each.bounds.x >= bounds.right() && !each.name.contains(&name)
        };
        // Neighbouring links are a menu, and fields with their labels a form. Both wrap in a narrow window.
        let is_row = !group.iter().all(|each| ["link", "listitem"].contains(&each.role))
            && !group[first + 1..].iter().any(|each| !is_passive(each) && each.name == name);
        for control in group[first + 1..].iter_mut().filter(is_named_by).filter(|_| is_row) {
            control.row.clone_from(&name);
        }
    }
}

pub(super) fn first_text(nodes: &[Node]) -> Option<&str> {
    nodes.iter().find_map(
        |Node { element, children, .. }| {
            if element.role == TEXT { Some(element.name.as_str()) } else { first_text(children) }
        },
    )
}

fn is_on_same_line(before: Bounds, after: Bounds) -> bool {
    after.y < before.bottom() && before.y < after.bottom() && after.x <= before.right().saturating_add(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(role: &'static str, name: &str, [left, top, right, bottom]: [i32; 4], children: Vec<Node>) -> Node {
        let bounds = Bounds::from_edges(left, top, right, bottom);
        Node {
            element: Element { key: fastrand::u64(..), role, name: name.into(), bounds, ..Element::default() },
            clips: role.is_empty(),
            is_page: false,
            children,
        }
    }

    #[test]
    fn only_what_a_click_reaches_is_listed_and_no_name_twice() {
        let page = vec![
            node("link", "Home page", [0, 0, 50, 10], vec![node(TEXT, "Home", [0, 0, 20, 10], vec![])]),
            node(TEXT, "It is ", [0, 10, 20, 20], vec![]),
            node(TEXT, "late", [20, 10, 40, 20], vec![]),
            node("button", "Half", [0, 90, 10, 110], vec![]),
            node("button", "Below", [0, 100, 10, 110], vec![]),
            node("button", "Under the dialog", [60, 60, 70, 70], vec![]),
            node("menuitem", "Copy", [0, 30, 40, 40], vec![]),
            node("button", "Under the menu", [0, 30, 10, 40], vec![]),
            node("dialog", "Sure?", [50, 50, 90, 90], vec![node("button", "OK", [60, 60, 70, 70], vec![])]),
        ];
        let elements = Tree { roots: vec![node("", "", [0, 0, 100, 100], page)], ..Tree::default() }.into_elements();
        let names: Vec<_> = elements.iter().map(|element| &element.name).collect();
        assert_eq!(names, ["Home page", "It is late", "Half", "Copy", "Sure?", "OK"]);
        assert_eq!(elements[2].bounds, Bounds::from_edges(0, 90, 10, 100));
    }
}
