//! The muxer on a simulated clock, with its files in memory.

use std::{io::Cursor, time::Duration};

use framewire_protocol::{ControlState, Message, Monitor, Participant, PresetName, Problem, Role, Update, code};
use framewire_recording::{
    ABSENCE_TIMEOUT, MAX_FILE_DURATION, MAX_SEEK_INTERVAL, MIN_SEEK_INTERVAL, Muxer, MuxerAction, Outline, Reader,
    RecordingParams, SEEK_SPACING_BYTES, Title,
};

fn params(label: &str) -> RecordingParams {
    RecordingParams { label: label.into(), preset: PresetName::Native }
}

struct Harness {
    muxer: Muxer,
    now: Duration,
    max_file_bytes: u64,
    files: Vec<Vec<u8>>,
    is_watched: bool,
}

impl Harness {
    const KEYFRAME_BYTES: usize = 50_000;

    fn start() -> Self {
        let muxer = Muxer::new(params("first"), 0);
        let mut harness =
            Self { muxer, now: Duration::ZERO, max_file_bytes: u64::MAX, files: Vec::new(), is_watched: false };
        harness.connect();
        harness
    }

    fn connect(&mut self) {
        self.receive(Message::Monitors {
            source: "test".into(),
            monitors: vec![Monitor::new("", (0, 0), (1280, 720))],
        });
    }

    fn leave(&mut self, code: &str) {
        self.receive(Message::Problem { problem: Problem::new(code, "Gone.", ""), fatal: false });
    }

    fn receive(&mut self, message: Message) {
        self.muxer.on_message(message, self.now);
        self.run_actions();
    }

    fn send(&mut self, flags: u32, bytes: usize) {
        let update = Update { lane: 1, monitor: 0, flags, age: 0, data: vec![7; bytes].into() };
        for part in update.into_parts() {
            self.receive(part);
        }
    }

    fn run_actions(&mut self) {
        for action in self.muxer.drain_actions().collect::<Vec<_>>() {
            match action {
                MuxerAction::Begin(RecordingParams { label, .. }) => {
                    self.files.push(Title { label, ..Title::default() }.opening())
                }
                MuxerAction::Write(block) => self.files.last_mut().unwrap().extend(block.to_bytes()),
                MuxerAction::Send(Message::Unwatch { .. }) => self.is_watched = false,
                MuxerAction::Send(Message::Watch { .. }) => {
                    self.is_watched = true;
                    self.send(Update::KEY, Self::KEYFRAME_BYTES);
                }
                MuxerAction::Send(_) => {}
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
            self.muxer.tick(self.max_file_bytes, self.now);
            self.run_actions();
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
    let mut harness = Harness::start();
    harness.play(3600, 0);
    let still = harness.outlines().remove(0);
    assert_eq!((still.duration, still.seek_points.len(), still.activity.len()), (3_600_000, 1, 0));
    harness.play(100, SEEK_SPACING_BYTES as usize / 10);
    assert_eq!(harness.outlines()[0].seek_points.len(), 1 + 10);
    harness.play(20, SEEK_SPACING_BYTES as usize);
    assert_eq!(harness.outlines()[0].seek_points.len() as u64, 11 + 20 / MIN_SEEK_INTERVAL.as_secs());
    assert_eq!(harness.outlines()[0].activity, [[3_600_000, 3_720_000]]);
}

#[test]
fn slow_typing_has_a_seek_point_every_minute_and_a_panels_clock_has_few() {
    let mut typing = Harness::start();
    typing.play(300, 20);
    let times: Vec<_> = typing.outlines()[0].seek_points.iter().map(|point| point.at).collect();
    assert_eq!(times, [0, 1, 2, 3, 4, 5].map(|count| count * MAX_SEEK_INTERVAL.as_millis() as u32));

    let mut clock = Harness::start();
    for _ in 0..60 {
        clock.play(59, 0);
        clock.play(1, 200);
    }
    assert_eq!(clock.outlines()[0].seek_points.len(), 1 + 3);
}

#[test]
fn nobody_has_control_during_a_gap() {
    let mut harness = Harness::start();
    let mut state = ControlState::default();
    state.holder = Some(Participant::new(1, "ada".into(), Role::Controller));
    harness.receive(Message::Control { state });
    harness.play(10, 100);
    harness.leave(code::NODE_OFFLINE);
    harness.play(20, 0);
    harness.connect();
    harness.play(5, 100);
    let turns: Vec<_> = harness.outlines()[0].turns.iter().map(|turn| (turn.from, turn.to)).collect();
    assert_eq!(turns, [(0, 10_000), (30_000, 35_000)]);
}

#[test]
fn a_keyframes_own_refinement_brings_no_seek_point_but_later_or_endless_refinement_does() {
    let mut harness = Harness::start();
    harness.play_as(Update::REFINES, 15, 100_000);
    harness.play(60, 0);
    let still = harness.outlines().remove(0);
    assert_eq!((still.seek_points.len(), still.activity.len()), (1, 0));
    harness.play_as(Update::REFINES, 16, 100_000);
    assert_eq!(harness.outlines()[0].seek_points.len(), 2);
    harness.play_as(Update::REFINES, 60, 100_000);
    assert_eq!(harness.outlines()[0].seek_points.len(), 3);
}

#[test]
fn a_file_rolls_over_by_size_by_time_and_by_label_and_each_plays_alone() {
    let mut harness = Harness::start();
    harness.max_file_bytes = 5_000_000;
    harness.play(60, 100_000);
    assert!((4_000_000..=5_000_000).contains(&harness.files[0].len()), "{}", harness.files[0].len());
    harness.play(MAX_FILE_DURATION.as_secs(), 0);
    assert_eq!(harness.outlines()[1].duration, MAX_FILE_DURATION.as_millis() as u32);
    for label in ["first", "second"] {
        harness.muxer.set_params(params(label), harness.now);
        harness.run_actions();
    }
    let starts = harness.outlines().into_iter().map(|file| (file.seek_points[0].at, file.finished));
    assert_eq!(starts.collect::<Vec<_>>(), [(0, true), (0, true), (0, true), (0, false)]);
    assert_eq!(Reader::new(Cursor::new(&harness.files[3]), "").unwrap().title().unwrap().label, "second");
}

#[test]
fn a_node_that_returns_leaves_a_gap_and_one_that_does_not_ends_its_file_where_it_left() {
    let mut harness = Harness::start();
    for code in [code::NODE_OFFLINE, code::SHARE_ENDED] {
        harness.play(10, 100);
        harness.leave(code);
        harness.play(50, 0);
        assert_eq!(harness.outlines()[0].finished, code == code::SHARE_ENDED);
        harness.connect();
        assert!(!harness.outlines()[0].finished);
    }
    harness.play(10, 100);
    harness.leave(code::SHARE_ENDED);
    harness.play(ABSENCE_TIMEOUT.as_secs() - 1, 0);
    assert!(!harness.muxer.is_abandoned(harness.now));
    harness.play(1, 0);
    assert!(harness.muxer.is_abandoned(harness.now));
    harness.muxer.finish(harness.now);
    harness.run_actions();
    assert_eq!(harness.gaps(), [(10, 60, code::NODE_OFFLINE.into()), (70, 120, code::SHARE_ENDED.into())]);
    assert_eq!(
        harness.outlines().iter().map(|file| (file.duration, file.finished)).collect::<Vec<_>>(),
        [(130_000, true)]
    );
}

#[test]
fn for_a_slow_disk_it_stops_watching_says_why_and_goes_on_from_a_seek_point() {
    let mut harness = Harness::start();
    harness.play(3, 100);
    harness.muxer.halt(Some(Problem::new(code::DISK_SLOW, "", "")), harness.now);
    harness.run_actions();
    let length = harness.files[0].len();
    harness.send(0, 1000);
    harness.play(7, 100);
    assert_eq!((harness.is_watched, harness.files[0].len()), (false, length));
    harness.muxer.resume(harness.now);
    harness.run_actions();
    assert_eq!(harness.gaps(), [(3, 10, code::DISK_SLOW.into())]);
    assert_eq!(harness.outlines()[0].seek_points[1].at, 10_000);
}
