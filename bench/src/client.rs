//! What the benchmarks share: the engine's viewer on a thread of its own, and a scene's clock.

use std::{
    sync::Mutex,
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
pub(crate) fn background() -> Runtime {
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

/// What a viewer has had.
#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) last_picture_at: Option<Instant>,
    pub(crate) presets: Vec<(Instant, PresetName)>,
    /// Only once it has stopped.
    pub(crate) picture: Picture,
}

#[derive(Default)]
pub(crate) struct Client(pub(crate) Mutex<Seen>);

impl Client {
    /// Watches while `work` runs.
    pub(crate) fn follow<T>(
        link: &str,
        mut on_picture: impl FnMut(&Viewer) + Send,
        work: impl FnOnce(&Self) -> T,
    ) -> (T, Seen) {
        let (client, (stop, mut stopped)) = (Self::default(), tokio::sync::oneshot::channel::<()>());
        let follow = async {
            let mut viewer = Viewer::connect(link.parse().unwrap(), ViewerOptions::default()).await.unwrap();
            loop {
                match tokio::select! { event = viewer.next_event() => event.unwrap(), _ = &mut stopped => break } {
                    ViewerEvent::Picture => {
                        on_picture(&viewer);
                        client.0.lock().unwrap().last_picture_at = Some(Instant::now());
                    }
                    ViewerEvent::Preset { preset, .. } => {
                        client.0.lock().unwrap().presets.push((Instant::now(), preset))
                    }
                    _ => {}
                }
            }
            let picture = &mut client.0.lock().unwrap().picture;
            *picture = Picture::new(viewer.picture().size());
            picture.paste(viewer.picture(), 0, 0);
        };
        let outcome = scope(|scope| {
            scope.spawn(|| runtime().block_on(follow));
            let _stop = stop;
            work(&client)
        });
        (outcome, client.0.into_inner().unwrap())
    }

    pub(crate) fn await_picture(&self) {
        wait_until("a picture", || self.0.lock().unwrap().last_picture_at.is_some());
    }

    /// Waits until no picture has come for two seconds.
    pub(crate) fn await_rest(&self) {
        wait_until("the picture to rest", || {
            self.0.lock().unwrap().last_picture_at.is_some_and(|at| at.elapsed().as_secs() > 1)
        });
    }
}
