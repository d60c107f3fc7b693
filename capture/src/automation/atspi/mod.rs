//! Reads the controls of X11 programs through AT-SPI.

mod bus;
mod roles;
mod walk;

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use tokio::runtime::Runtime;

use self::{
    bus::{ACCESSIBLE, APPLICATION, Bus, COMPONENT, Object, TEXT},
    roles::{role, state},
    walk::{Walk, WindowOrigin, key_of},
};
use super::{Accessibility, Bounds, Budget, Field, Tree};
use crate::Error;

/// Chromium builds a page's tree only once it has been asked for attributes.
const WAKE_TIMEOUT: Duration = Duration::from_secs(2);
const WAKE_POLL_PERIOD: Duration = Duration::from_millis(30);

/// Chromium first answers a hit test with a guess, and has the true answer a moment later.
const HIT_TEST_DELAY: Duration = Duration::from_millis(25);

pub(crate) struct AtSpi {
    bus: Bus,
    runtime: Runtime,
    focused_window: FocusedWindow,
    /// The password field that was first found to have the focus.
    password: Option<Object>,
    /// The window of the last tree.
    window: RefCell<Option<Object>>,
    /// Its controls that can take the focus, by their keys.
    focusable: RefCell<HashMap<u64, Object>>,
}

/// The window that has the focus, as the X server has it.
#[derive(Default)]
pub(crate) struct FocusedWindow {
    pub(crate) title: String,
    pub(crate) process: Option<u32>,
    /// What its program paints, without frame or shadow.
    pub(crate) content: Bounds,
}

/// How well a program's window matches the focused one, the best evidence first. No one sign is enough: a sandboxed
/// program has another process id, and Chromium does not keep its active state up to date.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    has_process: bool,
    has_title: bool,
    has_place: bool,
    is_active: bool,
}

/// The program that has the focus.
struct Program {
    likeness: Likeness,
    root: Object,
    active_window: Object,
    /// Its open menus and tooltips.
    popups: Vec<Object>,
}

impl AtSpi {
    pub(crate) fn connect(address: &str, focused_window: FocusedWindow) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::no_thread)?;
        let bus = runtime.block_on(Bus::connect(address))?;
        Ok(Self {
            bus,
            runtime,
            focused_window,
            password: None,
            window: RefCell::default(),
            focusable: RefCell::default(),
        })
    }

    async fn focused_program(&self) -> Result<Option<Program>, Error> {
        let roots = self.bus.programs().await?;
        let candidates = join_all(roots.into_iter().map(|root| self.if_focused(root))).await;
        Ok(candidates.into_iter().flatten().max_by_key(|program| program.likeness))
    }

    async fn if_focused(&self, root: Object) -> Option<Program> {
        let (bus, FocusedWindow { title, process, content }) = (&self.bus, &self.focused_window);
        let has_process = process.is_some() && bus.process_of(&root).await == *process;
        let describe = async |window: Object| {
            let (states, role, name, extents) =
                tokio::join!(bus.states(&window), bus.role(&window), bus.name(&window), bus.extents(&window, false));
            let is_active = states.filter(|states| states.has(state::SHOWING))?.has(state::ACTIVE);
            let has_title = !title.is_empty() && name.as_ref() == Some(title);
            Some((window, role?, Likeness { has_process, has_title, has_place: extents == Some(*content), is_active }))
        };
        let windows = join_all(bus.children(&root).await.into_iter().map(describe)).await;
        let windows: Vec<_> = windows.into_iter().flatten().collect();
        let (active_window, _, likeness) = windows.iter().max_by_key(|(_, _, likeness)| *likeness)?.clone();
        let is_popup = |window: &Object, role| *window != active_window && role != role::FRAME && role != role::DIALOG;
        let popups = windows.into_iter().filter(|(window, role, _)| is_popup(window, *role));
        let popups = popups.map(|(window, ..)| window).collect();
        let is_focused = likeness.has_title || has_process && (likeness.has_place || likeness.is_active);
        is_focused.then_some(Program { likeness, root, active_window, popups })
    }

    async fn read(&self, reads_text: bool) -> Result<(Tree, Option<Object>), Error> {
        let Some(Program { root, active_window, popups, .. }) = self.focused_program().await? else {
            return Ok((Tree::default(), None));
        };
        let bus = &self.bus;
        let (toolkit, version, extents) = tokio::join!(
            bus.property::<String>(&root, APPLICATION, "ToolkitName"),
            bus.property::<String>(&root, APPLICATION, "Version"),
            bus.extents(&active_window, false),
        );
        let toolkit = toolkit.unwrap_or_default();
        // GTK counts in points, and from version 4 on does not know where its window is.
        let points = extents.map_or(0, |extents| extents.width).max(1);
        let is_gtk = toolkit.eq_ignore_ascii_case("gtk");
        let content = self.focused_window.content;
        let scale = if is_gtk { ((content.width + points / 2) / points).clamp(1, 4) } else { 1 };
        let is_gtk4 = is_gtk && version.is_some_and(|version| !version.starts_with(['2', '3']));
        let origin = is_gtk4.then_some(WindowOrigin(content.x, content.y));

        let is_chromium = toolkit == "Chromium";
        if is_chromium {
            let wake = |object| bus.send(object, ACCESSIBLE, "GetAttributes", &());
            tokio::join!(wake(&root), wake(&active_window));
        }
        self.window.replace(Some(active_window.clone()));
        let windows = [vec![active_window], popups].concat();
        let deadline = Instant::now() + WAKE_TIMEOUT;
        loop {
            let walk = Walk::new(bus, scale, origin, reads_text);
            let tree = walk.tree(&windows).await;
            let is_built = !is_chromium || walk.has_seen_content();
            if is_built || Instant::now() >= deadline {
                self.focusable.replace(walk.take_focusable());
                return Ok((Tree { is_truncated: tree.is_truncated || !is_built, ..tree }, walk.focused_password()));
            }
            tokio::time::sleep(WAKE_POLL_PERIOD).await;
        }
    }

    async fn object_at(&self, window: Object, (x, y): (i32, i32)) -> Object {
        let (budget, mut object) = (Budget::start(), window);
        while let Some(inner) = self.bus.find(&object, COMPONENT, "GetAccessibleAtPoint", &(x, y, 0_u32)).await {
            if inner == object || !budget.admit(0) {
                break;
            }
            object = inner;
        }
        object
    }

    async fn keys_at(&self, window: Object, point: (i32, i32)) -> Vec<u64> {
        self.object_at(window.clone(), point).await;
        tokio::time::sleep(HIT_TEST_DELAY).await;
        let mut next = Some(self.object_at(window, point).await);
        let (budget, mut keys) = (Budget::start(), Vec::new());
        while let Some(object) = next.filter(|_| budget.admit(keys.len())) {
            keys.push(key_of(&object));
            next = self.bus.parent(&object).await;
        }
        keys
    }

    async fn length_if_focused(&self, field: &Object) -> Option<u32> {
        let bus = &self.bus;
        let (length, states, role) =
            tokio::join!(bus.property::<i32>(field, TEXT, "CharacterCount"), bus.states(field), bus.role(field));
        u32::try_from(length?)
            .ok()
            .filter(|_| role == Some(role::PASSWORD) && states.is_some_and(|all| all.has(state::FOCUSED)))
    }
}

impl Accessibility for AtSpi {
    fn tree(&mut self) -> Result<Tree, Error> {
        Ok(self.runtime.block_on(self.read(true))?.0)
    }

    fn outline(&mut self) -> Result<Tree, Error> {
        Ok(self.runtime.block_on(self.read(false))?.0)
    }

    fn field(&mut self, key: u64) -> Option<Field> {
        let (bus, field) = (&self.bus, self.focusable.get_mut().get(&key)?);
        let (length, states, role, attributes) = self.runtime.block_on(async {
            let length = bus.property::<i32>(field, TEXT, "CharacterCount");
            tokio::join!(length, bus.states(field), bus.role(field), bus.attributes(field, ACCESSIBLE))
        });
        let hints = ["placeholder", "placeholder-text", "html-input-name", "id"].map(|name| attributes.get(name));
        Some(Field {
            is_focused: states?.has(state::FOCUSED),
            is_password: role? == role::PASSWORD,
            length: length.unwrap_or(0).max(0) as u32,
            hints: hints.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" "),
        })
    }

    fn value(&mut self, key: u64) -> Option<String> {
        let (bus, field) = (&self.bus, self.focusable.get_mut().get(&key)?);
        self.runtime.block_on(async {
            let role = roles::role_name(bus.role(field).await?, bus.states(field).await?);
            Some(Walk::new(bus, 1, None, true).value(field, role).await.unwrap_or_default())
        })
    }

    fn hit_test(&mut self, point: (i32, i32)) -> Vec<u64> {
        let window = self.window.borrow().clone();
        window.map(|window| self.runtime.block_on(self.keys_at(window, point))).unwrap_or_default()
    }

    fn password_length(&mut self) -> Result<Option<u32>, Error> {
        if self.password.is_none() {
            self.password = self.runtime.block_on(self.read(false))?.1;
        }
        Ok(self.password.as_ref().and_then(|field| self.runtime.block_on(self.length_if_focused(field))))
    }
}
