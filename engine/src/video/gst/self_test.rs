//! Tries all that a lane asks of an encoder.

use std::time::Duration;

use framewire_codec::{Range, Size};

use super::{decode::can_decode, table::EncoderSpec, trial::Trial};
use crate::video::EncoderCheck;

const SIZE: Size = Size::new(1280, 720);
const ODD_SIZE: Size = Size::new(333, 201);
const LATENCY_FRAMES: usize = 15;
/// An encoder that takes longer cannot keep up with a film.
const MAX_FRAME_TIME: Duration = Duration::from_millis(40);
/// Far below what the pattern takes at full quality, in bits a second.
const LOW_BITRATE: u32 = 150_000;
/// The rate control is given this many frames to follow.
const SETTLING_FRAMES: usize = 30;
const MEASURED_FRAMES: usize = 10;

type Check = fn(&EncoderSpec) -> Result<String, String>;

pub(super) fn check(spec: &EncoderSpec) -> Vec<EncoderCheck> {
    let checks: [(&str, Check); 6] = [
        ("colours", |spec| colours(spec, SIZE, Range::Full)),
        ("limited range", |spec| colours(spec, SIZE, Range::Limited)),
        ("odd size", |spec| colours(spec, ODD_SIZE, Range::Full)),
        ("latency", latency),
        ("key frame", key_frame),
        ("bitrate change", bitrate_change),
    ];
    let mut results = Vec::new();
    for (name, check) in checks {
        let outcome = check(spec).map_err(|cause| spec.failure(&cause));
        let is_unusable = outcome.is_err() && results.is_empty();
        results.push(EncoderCheck { encoder: spec.element.to_string(), name, outcome });
        // Each further check would only wait for the same failure.
        if is_unusable {
            break;
        }
    }
    results
}

fn colours(spec: &EncoderSpec, size: Size, range: Range) -> Result<String, String> {
    if !can_decode(spec.codec) {
        return Err("no decoder is installed to check its output with".into());
    }
    let mut trial = Trial::start(spec, size, range, true)?;
    for _ in 0..3 {
        trial.next_frame()?;
    }
    trial.check_colours().map(|()| format!("right at {size}"))
}

fn latency(spec: &EncoderSpec) -> Result<String, String> {
    let mut trial = Trial::start(spec, SIZE, Range::Full, false)?;
    let mut times = (0..LATENCY_FRAMES).map(|_| Ok(trial.next_frame()?.time)).collect::<Result<Vec<_>, String>>()?;
    times.sort();
    let median = times[LATENCY_FRAMES / 2];
    let detail = format!("{median:.1?} a frame at {SIZE}");
    Ok(if median > MAX_FRAME_TIME { detail + ", which is too slow for a film" } else { detail })
}

fn key_frame(spec: &EncoderSpec) -> Result<String, String> {
    let mut trial = Trial::start(spec, SIZE, Range::Full, true)?;
    trial.next_frame()?;
    if trial.next_frame()?.frame.key {
        return Err("it makes every frame a key frame".into());
    }
    if !trial.encoder().request_key() {
        return Ok("takes a restart".into());
    }
    trial.next_frame()?;
    trial.check_colours().map(|()| "comes on request".into())
}

fn bitrate_change(spec: &EncoderSpec) -> Result<String, String> {
    let mut trial = Trial::start(spec, SIZE, Range::Full, false)?;
    let bytes_after_settling = |trial: &mut Trial| {
        let frames =
            (0..SETTLING_FRAMES + MEASURED_FRAMES).map(|_| trial.next_frame()).collect::<Result<Vec<_>, _>>()?;
        let bytes: usize = frames[SETTLING_FRAMES..].iter().map(|outcome| outcome.bytes).sum();
        Ok::<_, String>((bytes / MEASURED_FRAMES, frames[0].frame.key))
    };
    let (before, _) = bytes_after_settling(&mut trial)?;
    if !trial.encoder().update_bitrate(LOW_BITRATE) {
        return Ok("takes a restart".into());
    }
    let (after, is_key) = bytes_after_settling(&mut trial)?;
    if after >= before {
        return Err(format!("its frames took {before} bytes, and {after} after the bitrate was lowered"));
    }
    Ok(format!("from {before} to {after} bytes a frame, {} a key frame", if is_key { "with" } else { "without" }))
}
