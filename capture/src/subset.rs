//! Some of another source's monitors. Viewers learn nothing of the others, not even where the cursor is on them.

use std::{sync::Arc, task::Waker};

use crate::{Capture, Change, Error, Monitor, Observer, Source, input::Injector};

const HIDDEN_POINTER: Change = Change::PointerMoved { x: 0, y: 0, visible: false };

pub struct Subset {
    whole: Arc<dyn Source>,
    names: Arc<[String]>,
}

impl Subset {
    /// A monitor with one of these `names` is shared whenever it is plugged in.
    pub fn new(whole: Arc<dyn Source>, names: Vec<String>) -> Self {
        Self { whole, names: names.into() }
    }
}

impl Source for Subset {
    fn description(&self) -> String {
        self.whole.description()
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        Ok(Box::new(SubsetObserver {
            whole: self.whole.observe()?,
            names: self.names.clone(),
            monitors: Vec::new(),
            is_pointer_inside: None,
            withheld_shape: None,
        }))
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        self.whole.capture(monitor)
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        self.whole.injector()
    }

    fn is_partial(&self) -> bool {
        true
    }
}

struct SubsetObserver {
    whole: Box<dyn Observer>,
    names: Arc<[String]>,
    monitors: Vec<Monitor>,
    /// `None` until the first position is known.
    is_pointer_inside: Option<bool>,
    /// The latest shape, until the pointer is on a shared monitor. A dragged icon can be part of it.
    withheld_shape: Option<Change>,
}

impl Observer for SubsetObserver {
    fn waker(&self) -> Waker {
        self.whole.waker()
    }

    fn follow_pointer(&mut self, on: bool) -> Result<(), Error> {
        self.is_pointer_inside = None;
        self.whole.follow_pointer(on)
    }

    fn next(&mut self) -> Result<Option<Change>, Error> {
        loop {
            if self.is_pointer_inside == Some(true) && self.withheld_shape.is_some() {
                return Ok(self.withheld_shape.take());
            }
            match self.whole.next()? {
                None => return Ok(None),
                Some(Change::Monitors(mut monitors)) => {
                    monitors.retain(|monitor| self.names.contains(&monitor.name));
                    self.monitors.clone_from(&monitors);
                    return Ok(Some(Change::Monitors(monitors)));
                }
                Some(change @ Change::PointerMoved { x, y, visible }) => {
                    let is_inside = visible && self.monitors.iter().any(|monitor| monitor.contains(x, y));
                    let was_inside = self.is_pointer_inside.replace(is_inside);
                    if is_inside {
                        return Ok(Some(change));
                    }
                    if was_inside != Some(false) {
                        return Ok(Some(HIDDEN_POINTER));
                    }
                }
                Some(shape @ Change::PointerShape { .. }) => self.withheld_shape = Some(shape),
            }
        }
    }
}
