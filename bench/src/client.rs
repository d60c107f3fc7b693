//! What the benchmarks share: the engine's viewer on a thread of its own, and a scene's clock.

use std::{
    sync::{Mutex, MutexGuard},
    thread::{scope, sleep},
    time::{Duration, Instant},
};

use framewire_engine::{Picture, PresetName, Viewer, ViewerEvent, ViewerOptions};
use framewire_rig::wait_until;
use framewire_scenes::{Blit, Scene};
use tokio::runtime::{Builder, Runtime};

pub(crate) fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

/// For tasks that run beside the calling thread.
pub(crate) fn background_runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

pub(crate) fn percentile_ms(sorted: &[Duration], percent: usize) -> f64 {
    sorted[(sorted.len() - 1) * percent / 100].as_secs_f64() * 1000.0
}

/// Calls `paint` for each step when it is due.
pub(crate) fn play(scene: &Scene, mut paint: impl FnMut(&[Blit])) {
    let start = Instant::now();
    for (step, index) in scene.steps.iter().zip(0..) {
        // Uneven, to stay out of phase with any frame clock.
        let due = Duration::from_secs(1) * index / scene.rate + Duration::from_micros(u64::from(index) * 7919 % 8000);
        sleep(due.saturating_sub(start.elapsed()));
        paint(step);
    }
}

/// What a viewer has received.
#[derive(Default)]
pub(crate) struct Received {
    pub(crate) last_picture_at: Option<Instant>,
    pub(crate) presets: Vec<(Instant, PresetName)>,
    /// The final picture. Empty until the viewer has stopped.
    pub(crate) picture: Picture,
}

#[derive(Default)]
pub(crate) struct Client {
    received: Mutex<Received>,
}

impl Client {
    pub(crate) fn received(&self) -> MutexGuard<'_, Received> {
        self.received.lock().unwrap()
    }

    /// Runs a viewer on another thread for as long as `work` runs on this one.
    pub(crate) fn follow<T>(
        link: &str,
        mut on_picture: impl FnMut(&Viewer) + Send,
        work: impl FnOnce(&Self) -> T,
    ) -> (T, Received) {
        let client = Self::default();
        let (stop, mut stopped) = tokio::sync::oneshot::channel::<()>();
        let follow = async {
            let mut viewer = Viewer::connect(link.parse().unwrap(), ViewerOptions::default()).await.unwrap();
            loop {
                let event = tokio::select! {
                    event = viewer.next_event() => event.unwrap(),
                    _ = &mut stopped => break,
                };
                match event {
                    ViewerEvent::Picture => {
                        on_picture(&viewer);
                        client.received().last_picture_at = Some(Instant::now());
                    }
                    ViewerEvent::Preset { preset, .. } => client.received().presets.push((Instant::now(), preset)),
                    _ => {}
                }
            }
            let picture = &mut client.received().picture;
            *picture = Picture::new(viewer.picture().size());
            picture.paste(viewer.picture(), 0, 0);
        };
        let outcome = scope(|scope| {
            scope.spawn(|| runtime().block_on(follow));
            // Dropping the sender stops the viewer, also if `work` panics.
            let _stop = stop;
            work(&client)
        });
        (outcome, client.received.into_inner().unwrap())
    }

    pub(crate) fn await_picture(&self) {
        wait_until("a picture", || self.received().last_picture_at.is_some());
    }

    /// Waits until no picture has come for two seconds.
    pub(crate) fn await_idle(&self) {
        wait_until("the picture to rest", || {
            self.received().last_picture_at.is_some_and(|at| at.elapsed().as_secs() > 1)
        });
    }
}
