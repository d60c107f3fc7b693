//! Counts instructions with callgrind, which gives the same figure however busy the machine is.

use std::process::Command;

use framewire_codec::Size;
use framewire_scenes::{HalfSizeFrame, Replay, Scene};

const SIZE: Size = Size::new(1280, 720);
/// Compilers differ by a few percent.
const TOLERANCE: f64 = 1.15;

/// Thousands of instructions for a step, encoded and decoded, on x86-64 with AVX2. Lower a budget when the codec improves.
/// With `+video`, motion goes to a stand-in for the video codec, and otherwise as still pictures.
const BUDGETS: [(&str, u64); 16] = [
    ("typing", 75),
    ("scroll", 3941),
    ("page", 5442),
    ("back", 4386),
    ("pan", 8468),
    ("drag", 4902),
    ("switch", 11_801),
    ("film", 15_381),
    ("zoom", 36_595),
    ("fade", 24_327),
    ("log", 8195),
    ("glass", 25_603),
    ("film+video", 3821),
    ("zoom+video", 8050),
    ("fade+video", 6266),
    ("glass+video", 7321),
];

/// Callgrind counts inside this function only.
#[inline(never)]
fn counted_steps(replay: &mut Replay, scene: &Scene) {
    replay.play(scene);
}

/// Prints the number of steps, and returns whether the picture ended exact.
pub(crate) fn replay(name: &str) -> bool {
    let video_scene = name.strip_suffix("+video");
    let scene = Scene::named(video_scene.unwrap_or(name), SIZE).expect("a known scene");
    let mut replay = Replay::opening(&scene, video_scene.map(|_| HalfSizeFrame::new(SIZE).pair()));
    counted_steps(&mut replay, &scene);
    println!("{}", scene.steps.len());
    replay.wrong_pixels() == 0
}

fn count(scene: &str) -> u64 {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=callgrind", "--callgrind-out-file=/dev/null", "--toggle-collect=*counted_steps*"]);
    let output = valgrind.arg(std::env::current_exe().unwrap()).args(["replay", scene]).output().expect("valgrind");
    let report = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{report}");
    let total = report.lines().find_map(|line| line.split("Collected :").nth(1)?.trim().parse::<u64>().ok());
    let total = total.filter(|&total| total > 0).expect("a count");
    let steps: u64 = String::from_utf8_lossy(&output.stdout).trim().parse().unwrap();
    total / steps / 1000
}

pub(crate) fn check() -> bool {
    let mut passed = true;
    for (scene, budget) in BUDGETS {
        let counted = count(scene);
        let is_over = counted as f64 > budget as f64 * TOLERANCE;
        println!(
            "{scene:12} {counted:>7} thousand instructions a step; on record {budget:>7}{}",
            if is_over { "  OVER" } else { "" }
        );
        passed &= !is_over;
    }
    passed
}
