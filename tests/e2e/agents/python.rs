//! The Python package. Its own tests are in `python/tests`.

use std::{fs, path::Path, process::Command};

use framewire_rig::{Computers, Form, Share, binary};
use tempfile::TempDir;

use crate::support::run;

const PACKAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../python");

/// Runs test modules outside the checkout, against a virtual desktop.
fn run_tests(python: &mut Command, pattern: &str) {
    let folder = TempDir::new().unwrap();
    let allowed = ["--allow", "control,exec,files,resize", "--folder", folder.path().to_str().unwrap()];
    let share = Share::start("", &[&allowed[..], &["--source", "virtual", "--monitors", "1600x900"]].concat());
    let computers = Computers::start(&["--no-network"]);
    python
        .env("COMPUTER_LINK", &computers.create("ada --allow control,exec,teach")[2])
        .args(["-B", "-W", "error", "-m", "unittest", "discover", "-p", pattern, "-s"])
        .arg(Path::new(PACKAGE).join("tests"));
    run(python.current_dir(&folder).env("FRAMEWIRE_LINK", share.link_for("agent")).env("WATCH_LINK", &share.link));
}

#[test]
fn the_python_package_passes_its_tests() {
    let site = TempDir::new().unwrap();
    run(Command::new("cp").arg("-r").arg(Path::new(PACKAGE).join("framewire")).arg(site.path()));
    let library = binary("framewire").with_file_name("lib_native.so");
    std::os::unix::fs::symlink(library, site.path().join("framewire/_native.so")).unwrap();
    run_tests(Command::new(Form::PYTHON).env("PYTHONPATH", site.path()), "test_*.py");
}

#[test]
#[ignore = "builds a wheel; scripts/test --full runs it"]
fn pip_installs_a_package_that_needs_no_gstreamer_and_knows_the_vendors_schemas() {
    let environment = TempDir::new().unwrap();
    run(Command::new(Form::PYTHON).args(["-m", "venv"]).arg(environment.path()));
    let python = || Command::new(environment.path().join("bin/python"));
    run(python().args(["-m", "pip", "install", "--quiet", &format!("{PACKAGE}[images]"), "anthropic", "openai"]));
    let library = run(python().args(["-I", "-c", "from framewire import _native; print(_native.__file__, end='')"]));
    assert!(Path::new(&library).starts_with(fs::canonicalize(&environment).unwrap()));
    let linked = run(Command::new("ldd").arg(library));
    assert!(!["gst", "glib", "X11", "pipewire"].iter().any(|name| linked.contains(name)), "{linked}");
    run_tests(&mut python(), "*.py");
}
