//! Calls on the accessibility bus. A control can vanish at any moment, so a failed call gives `None`.

use std::{collections::HashMap, io::ErrorKind, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::Semaphore;
use zbus::{Connection, DynamicType, Message, OwnedObjectPath, OwnedVariant, Type, connection::Builder};

use crate::{Error, automation::Bounds};

pub(super) const ACCESSIBLE: &str = "org.a11y.atspi.Accessible";
pub(super) const APPLICATION: &str = "org.a11y.atspi.Application";
pub(super) const COMPONENT: &str = "org.a11y.atspi.Component";
pub(super) const DOCUMENT: &str = "org.a11y.atspi.Document";
pub(super) const SELECTION: &str = "org.a11y.atspi.Selection";
pub(super) const TEXT: &str = "org.a11y.atspi.Text";
pub(super) const VALUE: &str = "org.a11y.atspi.Value";

const DAEMON: &str = "org.freedesktop.DBus";
const REGISTRY: &str = "org.a11y.atspi.Registry";
const ROOT_PATH: &str = "/org/a11y/atspi/accessible/root";
const NULL_PATH: &str = "/org/a11y/atspi/null";
/// A program that hangs must not hold up the others for long.
const CALL_TIMEOUT: Duration = Duration::from_millis(1500);
/// The bus starts the registry at the first call, which can outlast several timeouts on a busy machine.
const MAX_REGISTRY_RETRIES: usize = 5;
const MAX_CALLS_IN_FLIGHT: usize = 64;

/// A program's name on the bus, and a path in it.
pub(super) type Object = (String, OwnedObjectPath);

#[derive(Clone, Copy)]
pub(super) struct States(u64);

impl States {
    pub(super) fn has(self, state: u32) -> bool {
        self.0 >> state & 1 != 0
    }
}

pub(super) struct Bus {
    connection: Connection,
    calls: Semaphore,
}

fn unreachable(cause: impl std::fmt::Display) -> Error {
    Error::refused(format!("The desktop's accessibility bus does not answer: {cause}."), "Work from screenshots.")
}

impl Bus {
    pub(super) async fn connect(address: &str) -> Result<Self, Error> {
        let connecting = Builder::address(address).method_timeout(CALL_TIMEOUT).build();
        let connection = tokio::time::timeout(CALL_TIMEOUT, connecting).await.map_err(unreachable)?;
        Ok(Self { connection: connection.map_err(unreachable)?, calls: Semaphore::new(MAX_CALLS_IN_FLIGHT) })
    }

    pub(super) async fn programs(&self) -> Result<Vec<Object>, Error> {
        let call = || self.connection.call_method(Some(REGISTRY), ROOT_PATH, Some(ACCESSIBLE), "GetChildren", &());
        let mut reply = call().await;
        for _ in 0..MAX_REGISTRY_RETRIES {
            match &reply {
                Err(zbus::Error::InputOutput(error)) if error.kind() == ErrorKind::TimedOut => reply = call().await,
                _ => break,
            }
        }
        reply.and_then(|reply| reply.body().deserialize()).map_err(unreachable)
    }

    pub(super) async fn process_of(&self, (program, _): &Object) -> Option<u32> {
        let daemon = (DAEMON.to_owned(), "/org/freedesktop/DBus".try_into().ok()?);
        self.call(&daemon, DAEMON, "GetConnectionUnixProcessID", program).await
    }

    pub(super) async fn send(
        &self,
        (program, path): &Object,
        interface: &str,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> Option<Message> {
        let _permit = self.calls.acquire().await.ok()?;
        self.connection.call_method(Some(program.as_str()), path, Some(interface), method, arguments).await.ok()
    }

    pub(super) async fn call<T: DeserializeOwned + Type>(
        &self,
        object: &Object,
        interface: &str,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> Option<T> {
        self.send(object, interface, method, arguments).await?.body().deserialize().ok()
    }

    /// For a method that returns an object, or the null object.
    pub(super) async fn find(
        &self,
        object: &Object,
        interface: &str,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> Option<Object> {
        self.call::<Object>(object, interface, method, arguments).await.filter(|(_, path)| path.as_str() != NULL_PATH)
    }

    pub(super) async fn property<T: TryFrom<OwnedVariant>>(
        &self,
        object: &Object,
        interface: &str,
        name: &str,
    ) -> Option<T> {
        let value: OwnedVariant =
            self.call(object, "org.freedesktop.DBus.Properties", "Get", &(interface, name)).await?;
        value.try_into().ok()
    }

    pub(super) async fn children(&self, object: &Object) -> Vec<Object> {
        self.call(object, ACCESSIBLE, "GetChildren", &()).await.unwrap_or_default()
    }

    pub(super) async fn parent(&self, object: &Object) -> Option<Object> {
        let parent: Object = self.property(object, ACCESSIBLE, "Parent").await?;
        Some(parent).filter(|(_, path)| ![NULL_PATH, ROOT_PATH].contains(&path.as_str()))
    }

    pub(super) async fn role(&self, object: &Object) -> Option<u32> {
        self.call(object, ACCESSIBLE, "GetRole", &()).await
    }

    pub(super) async fn name(&self, object: &Object) -> Option<String> {
        self.property(object, ACCESSIBLE, "Name").await
    }

    /// `interface` is that of a control, or of a document.
    pub(super) async fn attributes(&self, object: &Object, interface: &str) -> HashMap<String, String> {
        self.call(object, interface, "GetAttributes", &()).await.unwrap_or_default()
    }

    pub(super) async fn states(&self, object: &Object) -> Option<States> {
        let words: Vec<u32> = self.call(object, ACCESSIBLE, "GetState", &()).await?;
        Some(States(u64::from(*words.first()?) | u64::from(*words.get(1)?) << 32))
    }

    /// On the screen, or with `in_window`, from the window's corner.
    pub(super) async fn extents(&self, object: &Object, in_window: bool) -> Option<Bounds> {
        let (x, y, width, height): (i32, i32, i32, i32) =
            self.call(object, COMPONENT, "GetExtents", &u32::from(in_window)).await?;
        Some(Bounds { x, y, width: width.try_into().ok()?, height: height.try_into().ok()? })
    }
}
