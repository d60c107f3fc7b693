//! Bundles the browser viewer, which the relay serves from memory.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

const SOURCES: [&str; 6] = ["package.json", "package-lock.json", "tsconfig.json", "build.mjs", "bundling.mjs", "src"];

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    if to.exists() {
        fs::remove_dir_all(to)?;
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name()))))
}

fn run(folder: &Path, program: &str, arguments: &[&str]) -> io::Result<()> {
    let status = Command::new(program).args(arguments).current_dir(folder).status();
    match status
        .map_err(|error| io::Error::other(format!("{program} does not start ({error}); install Node.js 18 or later")))?
    {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(format!("`{program} {}` failed: {status}", arguments.join(" ")))),
    }
}

fn bundle() -> io::Result<()> {
    // A build script may write only here: the sources may be read-only.
    let work = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?).join("viewer");
    let viewer = Path::new("../viewer");
    fs::create_dir_all(&work)?;
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", viewer.join(source).display());
        copy(&viewer.join(source), &work.join(source))?;
    }
    let (lock, installed) = (fs::read(work.join("package-lock.json"))?, work.join("installed-lock.json"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        run(&work, if cfg!(windows) { "npm.cmd" } else { "npm" }, &["ci", "--omit=dev", "--no-audit", "--no-fund"])?;
        fs::write(installed, lock)?;
    }
    run(&work, "node", &["build.mjs", "dist"])
}

fn main() -> ExitCode {
    bundle()
        .inspect_err(|error| eprintln!("The viewer cannot be bundled: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
