//! With the `pages` feature, bundles the browser viewer, which the relay serves from memory.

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
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        copy(&entry.path(), &to.join(entry.file_name()))?;
    }
    Ok(())
}

fn run(folder: &Path, program: &str, arguments: &[&str]) -> io::Result<()> {
    let status = Command::new(program).args(arguments).current_dir(folder).status().map_err(|error| {
        io::Error::other(format!("{program} does not start ({error}); install Node.js 18 or later"))
    })?;
    if !status.success() {
        return Err(io::Error::other(format!("`{program} {}` failed: {status}", arguments.join(" "))));
    }
    Ok(())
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
    let lock = fs::read(work.join("package-lock.json"))?;
    let installed = work.join("installed-lock.json");
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        run(&work, if cfg!(windows) { "npm.cmd" } else { "npm" }, &["ci", "--omit=dev", "--no-audit", "--no-fund"])?;
        fs::write(installed, lock)?;
    }
    run(&work, "node", &["build.mjs", "dist"])
}

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=build.rs");
    if cfg!(feature = "pages")
        && let Err(error) = bundle()
    {
        eprintln!("The viewer cannot be bundled: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
