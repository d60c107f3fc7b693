//! The node's side of teaching: it records demonstrations, removes their secrets, and keeps the skills.
//!
//! The node's input thread turns the holder's input into *gestures*, and waits while the recorder's thread looks at the
//! controls that each is about to act on. A finished demonstration goes to a library, where a person reviews it.

mod credentials;
mod demonstration;
mod draft;
mod entry;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod gestures;
mod library;
mod recorder;
mod recording;
mod rpc;
mod scanner;
mod screenshots;
mod service;
mod survey;

use std::{path::Path, sync::Arc};

use framewire_engine::{Link, Node, NodeOptions, Problem, Source, teaching::Teacher};
use futures_util::{FutureExt, future::BoxFuture};

use self::service::Destination;
#[doc(hidden)]
pub use self::{demonstration::MAX_PACKAGE_LENGTH, library::Library};

/// Like [`Node::start`], for a node whose `allow` may have `teach`. Its demonstrations and skills are kept in `folder`.
pub async fn start_node(source: Source, link: Link, options: NodeOptions, folder: &Path) -> Result<Node, Problem> {
    let library = options.allow.teach.then(|| Library::in_folder(folder)).transpose()?;
    Node::start_with(source, link, options, library.map(|library| teacher(Destination::Library(library)))).await
}

/// For a node whose library is in another process. `deliver` passes a demonstration to [`Library::accept`].
#[doc(hidden)]
pub fn remote_teacher(
    deliver: impl Fn(Vec<u8>) -> BoxFuture<'static, Result<(), Problem>> + Send + Sync + 'static,
) -> Teacher {
    teacher(Destination::Remote(Arc::new(deliver)))
}

fn teacher(destination: Destination) -> Teacher {
    Teacher {
        serves_skills: matches!(destination, Destination::Library(_)),
        run: Box::new(|node, channels, stop| service::run(node, channels, stop, destination).boxed()),
    }
}
