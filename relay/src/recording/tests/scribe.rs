//! The scribe on a moved clock, with its files in memory.

use std::{io::Cursor, time::Duration};

use framewire_transport::{
    Message, Monitor, PresetName, Update,
    recording::{Outline, Reader, Title},
};

use crate::{
    Problem, code,
    recording::{
        Take,
        scribe::{LONGEST_ABSENCE, LONGEST_FILE, Order, SEEK_SPACING, SOONEST_SEEK_POINT, Scribe},
    },
};

fn take(label: &str) -> Take {
    Take { label: label.into(), preset: PresetName::Native }
}

struct Desk {
    scribe: Scribe,
    now: Duration,
    longest: u64,
    files: Vec<Vec<u8>>,
    is_watched: bool,
}

impl Desk {
    const KEYFRAME: usize = 50_000;

    fn start() -> Self {
        let (scribe, now) = (Scribe::new(take("first")), Duration::ZERO);
        let mut desk = Self { scribe, now, longest: u64::MAX, files: Vec::new(), is_watched: false };
        desk.connect();
        desk
    }

    fn connect(&mut self) {
        self.hear(Message::Monitors { source: "test".into(), monitors: vec![Monitor::new("", (0, 0), (1280, 720))] });
    }

    fn leave(&mut self, code: &str) {
        self.hear(Message::Problem { problem: Problem::new(code, "Gone.", ""), fatal: false });
    }

    fn hear(&mut self, message: Message) {
        self.scribe.on_message(message, self.now);
        self.obey();
    }

    fn send(&mut self, flags: u32, bytes: usize) {
        let update = Update { lane: 1, monitor: 0, flags, age: 0, data: vec![7; bytes].into() };
        update.into_parts().for_each(|part| self.hear(part));
    }

    fn obey(&mut self) {
        for order in self.scribe.take_orders().collect::<Vec<_>>() {
            match order {
                Order::Begin(Take { label, .. }) => self.files.push(Title { label, ..Title::default() }.opening()),
                Order::Write(block) => self.files.last_mut().unwrap().extend(block.to_bytes()),
                Order::Say(Message::Unwatch { .. }) => self.is_watched = false,
                Order::Say(Message::Watch { .. }) => {
                    self.is_watched = true;
                    self.send(Update::KEY, Self::KEYFRAME);
                }
                Order::Say(_) => {}
            }
        }
    }

    /// With so many bytes of updates each second.
    fn play(&mut self, seconds: u64, bytes: usize) {
        self.play_as(0, seconds, bytes);
    }

    fn play_as(&mut self, flags: u32, seconds: u64, bytes: usize) {
        for _ in 0..seconds {
            self.now += Duration::from_secs(1);
            self.send(flags, if self.is_watched { bytes } else { 0 });
            self.scribe.tick(self.longest, self.now);
            self.obey();
        }
    }

    fn outlines(&self) -> Vec<Outline> {
        self.files.iter().map(|file| Reader::new(Cursor::new(file), "").unwrap().outline().unwrap()).collect()
    }

    fn gaps(&self) -> Vec<(u32, u32, String)> {
        self.outlines().remove(0).gaps.into_iter().map(|gap| (gap.from / 1000, gap.to / 1000, gap.code)).collect()
    }
}

#[test]
fn seek_points_come_by_bytes_and_a_still_screen_has_none_but_keeps_its_length() {
    let mut desk = Desk::start();
    desk.play(3600, 0);
    let still = desk.outlines().remove(0);
    assert_eq!((still.duration, still.seek_points.len(), still.activity.len()), (3_600_000, 1, 0));
    desk.play(100, SEEK_SPACING as usize / 10);
    assert_eq!(desk.outlines()[0].seek_points.len(), 1 + 10);
    desk.play(20, SEEK_SPACING as usize);
    assert_eq!(desk.outlines()[0].seek_points.len() as u64, 11 + 20 / SOONEST_SEEK_POINT.as_secs());
    assert_eq!(desk.outlines()[0].activity, [[3_600_000, 3_720_000]]);
}

#[test]
fn a_thousand_keystrokes_bring_a_seek_point() {
    let mut desk = Desk::start();
    let counts = [900, 200].map(|keys| (desk.play(keys, 20), desk.outlines()[0].seek_points.len()).1);
    assert_eq!(counts, [1, 2]);
}

#[test]
fn a_keyframes_own_refinement_brings_no_seek_point_but_later_or_endless_refinement_does() {
    let mut desk = Desk::start();
    desk.play_as(Update::REFINES, 15, 100_000);
    desk.play(60, 0);
    let still = desk.outlines().remove(0);
    assert_eq!((still.seek_points.len(), still.activity.len()), (1, 0));
    desk.play_as(Update::REFINES, 16, 100_000);
    assert_eq!(desk.outlines()[0].seek_points.len(), 2);
    desk.play_as(Update::REFINES, 60, 100_000);
    assert_eq!(desk.outlines()[0].seek_points.len(), 3);
}

#[test]
fn a_file_rolls_over_by_size_by_time_and_by_label_and_each_plays_alone() {
    let mut desk = Desk::start();
    desk.longest = 5_000_000;
    desk.play(60, 100_000);
    assert!((4_000_000..=5_000_000).contains(&desk.files[0].len()), "{}", desk.files[0].len());
    desk.play(LONGEST_FILE.as_secs(), 0);
    assert_eq!(desk.outlines()[1].duration, LONGEST_FILE.as_millis() as u32);
    for label in ["first", "second"] {
        desk.scribe.set_take(take(label), desk.now);
        desk.obey();
    }
    let starts = desk.outlines().into_iter().map(|file| (file.seek_points[0].at, file.finished));
    assert_eq!(starts.collect::<Vec<_>>(), [(0, true), (0, true), (0, true), (0, false)]);
    assert_eq!(Reader::new(Cursor::new(&desk.files[3]), "").unwrap().title().unwrap().label, "second");
}

#[test]
fn a_node_that_returns_leaves_a_gap_and_one_that_does_not_ends_its_file_where_it_left() {
    let mut desk = Desk::start();
    for code in [code::NODE_OFFLINE, code::SHARE_ENDED] {
        desk.play(10, 100);
        desk.leave(code);
        desk.play(50, 0);
        assert_eq!(desk.outlines()[0].finished, code == code::SHARE_ENDED);
        desk.connect();
        assert!(!desk.outlines()[0].finished);
    }
    desk.play(10, 100);
    desk.leave(code::SHARE_ENDED);
    desk.play(LONGEST_ABSENCE.as_secs() - 1, 0);
    assert!(!desk.scribe.is_abandoned(desk.now));
    desk.play(1, 0);
    assert!(desk.scribe.is_abandoned(desk.now));
    desk.scribe.finish(desk.now);
    desk.obey();
    assert_eq!(desk.gaps(), [(10, 60, code::NODE_OFFLINE.into()), (70, 120, code::SHARE_ENDED.into())]);
    assert_eq!(
        desk.outlines().iter().map(|file| (file.duration, file.finished)).collect::<Vec<_>>(),
        [(130_000, true)]
    );
}

#[test]
fn for_a_slow_disk_it_stops_watching_says_why_and_goes_on_from_a_seek_point() {
    let mut desk = Desk::start();
    desk.play(3, 100);
    desk.scribe.halt(Some(Problem::new(code::DISK_SLOW, "", "")), desk.now);
    desk.obey();
    let length = desk.files[0].len();
    desk.send(0, 1000);
    desk.play(7, 100);
    assert_eq!((desk.is_watched, desk.files[0].len()), (false, length));
    desk.scribe.resume(desk.now);
    desk.obey();
    assert_eq!(desk.gaps(), [(3, 10, code::DISK_SLOW.into())]);
    assert_eq!(desk.outlines()[0].seek_points[1].at, 10_000);
}
