//! `framewire export`: a recording as an MP4, or one moment of it as a PNG.

use std::{
    io::{IsTerminal, Write, stderr},
    path::{Path, PathBuf},
    time::Duration,
};

use framewire_engine::{Movie, Problem, Recording, Size, View, code};
use framewire_relay::command::{self, note, print, problem_json, problem_text};
use serde_json::json;

use crate::{
    output,
    watch::{Composer, Layout, clock, gap_notice},
};

/// Changes closer together than this are one frame.
const SHORTEST_FRAME: Duration = Duration::from_micros(33_333);
/// A still picture is repeated, since players seek by frames.
const LONGEST_FRAME: Duration = Duration::from_secs(1);
/// What H.264 holds at its highest level.
const LARGEST: Size = Size::new(8192, 4320);
const BAR_WIDTH: usize = 30;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The recording
    #[arg(value_name = "FILE.fwr")]
    file: PathBuf,
    /// An .mp4 for all of it, or a .png for one moment, without the pointer
    out: PathBuf,
    /// The moment for a .png, such as 90, 12.5, 1:30 or 2m [default: the last]
    #[arg(long, value_name = "SECONDS", value_parser = parse_moment)]
    at: Option<Duration>,
    /// The monitor's name, or all [default: the main one]
    #[arg(long, value_name = "NAME")]
    monitor: Option<String>,
}

fn parse_moment(text: &str) -> Result<Duration, &'static str> {
    let (text, parts) = (text.trim(), text.matches(':').count());
    // 1,500 could be either one and a half or fifteen hundred.
    let is_ambiguous = text.rsplit_once(',').is_some_and(|(_, decimals)| decimals.len() == 3);
    let seconds = text.split(':').try_fold(0.0, |sum, part| {
        Some(60.0 * sum + part.replace(',', ".").parse::<f64>().ok().filter(|part| part.is_sign_positive())?)
    });
    (seconds.filter(|_| parts <= 2 && !is_ambiguous).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or("give the time from the recording's start, such as 90, 12.5, 1:30 or 2m")
}

pub(crate) async fn run(Arguments { file, out, at, monitor }: Arguments, json: bool) -> Result<(), Problem> {
    let is = |kind: &str| out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(kind));
    if !is("png") && !is("mp4") {
        return Err(Problem::invalid(
            format!("{} is neither an MP4 nor a PNG.", out.display()),
            "Give a name that ends in .mp4 or .png.",
        ));
    } else if is("mp4") && at.is_some() {
        return Err(Problem::invalid(
            "--at picks one moment, and an MP4 holds them all.",
            "Leave it out, or give a .png.",
        ));
    }
    let mut recording = Recording::open(&file, monitor.as_deref())?;
    let size = if is("png") {
        save_moment(&mut recording, at, &out, json)?
    } else {
        let stop_signal = command::stop_signal()?;
        tokio::select! {
            size = save_movie(&mut recording, &out, json) => size?,
            () = stop_signal => {
                return Err(Problem::new(code::FILE_ERROR, "The export was stopped, and nothing is saved.", "Run it again."));
            }
        }
    };
    output::announce(&out, size, json);
    Ok(())
}

fn warn_of_gap(recording: &Recording, gap: &Problem, json: bool) {
    let message = format!("The recording has a gap at {}. {gap}", clock(recording.position()));
    let warning = Problem::new(gap.code(), message, "The last picture before it stands in.");
    if json { print(problem_json("warning", &warning)) } else { note(problem_text("warning", &warning)) }
}

fn save_moment(recording: &mut Recording, at: Option<Duration>, out: &Path, json: bool) -> Result<Size, Problem> {
    let length = recording.duration();
    if at.is_some_and(|at| at > length + LONGEST_FRAME) {
        let message = format!("The recording is only {:.1} seconds long ({}).", length.as_secs_f64(), clock(length));
        return Err(Problem::invalid(&message, "Give an earlier moment, or leave out --at for the last."));
    }
    recording.seek(at.unwrap_or(length))?;
    let size = recording.picture().size();
    if size.area() == 0 {
        let cause = recording.gap().map_or(String::new(), |gap| format!(" {gap}"));
        let message = format!("The recording has no picture at {}.{cause}", clock(recording.position()));
        return Err(Problem::new(code::RECORDING_DAMAGED, message, "Try another moment."));
    }
    recording.gap().into_iter().for_each(|gap| warn_of_gap(recording, gap, json));
    output::save_png(recording.picture(), out).map(|()| size)
}

async fn save_movie(recording: &mut Recording, out: &Path, json: bool) -> Result<Size, Problem> {
    let (draft, place) = output::draft(out).map_err(|error| output::unwritable(out, &error))?;
    let size = output::fitted(recording.largest_size(), LARGEST);
    let size = Size::new(size.width.next_multiple_of(2).max(16), size.height.next_multiple_of(2).max(16));
    let (mut movie, mut composer, mut frame) =
        (Movie::create(draft.path(), size)?, Composer::default(), vec![0; size.area()]);
    let (end, mut now, mut progress) =
        (recording.duration().max(SHORTEST_FRAME), Duration::ZERO, Progress { json, percent: None });
    let (mut stale, mut has_picture) = (vec![size.rect()], false);
    loop {
        // A frame lasts until the next, and the last only briefly. So there is one just before the end.
        let is_last = now + SHORTEST_FRAME >= end;
        recording.seek(if is_last { end } else { now })?;
        has_picture |= recording.picture().size().area() > 0;
        let (layout, notice) = (Layout::fit(recording.picture().size(), size), recording.gap().map(gap_notice));
        if (composer.layout, &composer.notice) != (layout, &notice) {
            recording
                .gap()
                .filter(|_| composer.notice != notice)
                .into_iter()
                .for_each(|gap| warn_of_gap(recording, gap, json));
            (composer.layout, composer.notice) = (layout, notice);
            stale.push(size.rect());
        }
        stale.extend(composer.follow_pointer(recording));
        stale.extend(recording.changed().iter().map(|&rect| layout.affected_by(rect)));
        stale.retain(|rect| !rect.is_empty());
        let has_changed = !stale.is_empty();
        stale.drain(..).for_each(|rect| composer.draw(recording.picture(), &mut frame, rect));
        let next = recording.next_change().unwrap_or(end).min(end - SHORTEST_FRAME);
        let next = next.clamp(now + SHORTEST_FRAME, now + LONGEST_FRAME);
        movie.add(has_changed.then(|| View::new(&frame, size, size.width as usize)), now..next)?;
        progress.show(next.min(end), end);
        if is_last {
            break;
        }
        now = next;
        // Lets Ctrl-C be heard.
        tokio::task::yield_now().await;
    }
    movie.finish()?;
    if !has_picture {
        let hint = "It was cut off or damaged before its first picture.";
        return Err(Problem::new(code::RECORDING_DAMAGED, "The recording holds no picture.", hint));
    }
    draft.persist(place).map_err(|failure| output::unwritable(out, &failure.error))?;
    Ok(size)
}

/// A bar on a terminal, a line for each tenth in a log, or an event for each percent.
struct Progress {
    json: bool,
    percent: Option<usize>,
}

impl Progress {
    fn show(&mut self, done: Duration, all: Duration) {
        let percent = (100.0 * done.div_duration_f64(all)) as usize;
        let before = self.percent.replace(percent);
        if before == self.percent {
            return;
        }
        let bar = || {
            let filled = "#".repeat(percent * BAR_WIDTH / 100);
            format!("[{filled:-<BAR_WIDTH$}] {percent:3}%  {} of {}", clock(done), clock(all))
        };
        if self.json {
            print(json!({ "event": "progress", "percent": percent }));
        } else if stderr().is_terminal() {
            _ = write!(stderr(), "\r{}{}", bar(), if percent == 100 { "\n" } else { "" });
        } else if before.map(|before| before / 10) != Some(percent / 10) {
            note(bar());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_read_as_people_and_the_player_write_it() {
        for text in ["90", " 90.0", "90,0", "1:30", "0:01:30", "90s", "1m 30s"] {
            assert_eq!(parse_moment(text), Ok(Duration::from_secs(90)), "{text}");
        }
        assert!(
            ["", "-1", "1:-5", "1,500", "1:2:3:4", "NaN", "1e99", "soon"]
                .iter()
                .all(|text| parse_moment(text).is_err())
        );
    }
}
