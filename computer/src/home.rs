//! A computer's home: a sparse file with an ext4 file system, whose size is the quota. All of this blocks.

use std::{
    ffi::OsString,
    fs::{self, File},
    io,
    os::fd::{AsFd, BorrowedFd},
    path::{Path, PathBuf},
    process::Command,
};

use framewire_command::state_files::{open_lock_file, unusable};
use framewire_engine::{Problem, code, quoted};

/// e2fsck's lowest exit code for a file system that it has not repaired.
const UNREPAIRED: i32 = 4;

/// Quotas are not reserved, and a write that the host refuses would damage the file system in an image.
const MIN_FREE_BYTES: u64 = 300_000_000;
const IMAGE: &str = "home.img";

/// A user's own search path often lacks the tools for file systems.
pub(crate) fn search_path() -> OsString {
    let mut path = std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
    path.push(":/usr/sbin:/sbin");
    path
}

/// Whoever has this may use the image.
pub(crate) struct Home {
    folder: PathBuf,
    lock: File,
}

impl Home {
    /// Waits for the sandbox of a supervisor that was killed to let go of it.
    pub(crate) fn lock(folder: &Path) -> Result<Self, Problem> {
        let path = folder.join("home.lock");
        let lock = open_lock_file(&path)?;
        lock.lock().map_err(|error| unusable(&path, error))?;
        Ok(Self { folder: folder.into(), lock })
    }

    /// A process that is given this holds the lock too, until it ends.
    pub(crate) fn lock_descriptor(&self) -> BorrowedFd<'_> {
        self.lock.as_fd()
    }

    pub(crate) fn image(&self) -> PathBuf {
        self.folder.join(IMAGE)
    }

    /// Fails if the host's disk is too full for the home to be used.
    pub(crate) fn check_room(&self) -> Result<(), Problem> {
        if rustix::fs::statvfs(&self.folder).is_ok_and(|disk| disk.f_bavail * disk.f_frsize < MIN_FREE_BYTES) {
            let message = format!("The computer's host has less than {} MB free.", MIN_FREE_BYTES / 1_000_000);
            return Err(Problem::new(code::DISK_FULL, message, "Make room on the disk of its state folder."));
        }
        Ok(())
    }

    /// An empty file of this size, which [`Self::install`] makes the image.
    pub(crate) fn begin_image(&self, size: u64) -> Result<(File, PathBuf), Problem> {
        let path = self.folder.join("home.img.new");
        let file = open_lock_file(&path)?;
        file.set_len(0).and_then(|()| file.set_len(size)).map_err(|error| unusable(&path, error))?;
        Ok((file, path))
    }

    pub(crate) fn install(&self, file: &File, path: &Path) -> Result<(), Problem> {
        let install = || {
            file.sync_all()?;
            fs::rename(path, self.image())?;
            File::open(&self.folder)?.sync_all()
        };
        install().map_err(|error| unusable(path, error))
    }

    /// Runs a tool, and fails if its exit code is `min_failure` or more.
    fn run(&self, program: &str, arguments: &[&str], image: &Path, min_failure: i32) -> Result<(), Problem> {
        let mut command = Command::new(program);
        let output = self
            .lock
            .try_clone()
            .and_then(|lock| command.args(arguments).arg(image).env("PATH", search_path()).stdin(lock).output());
        let output = output.map_err(|error| unusable(image, format_args!("{program} does not run: {error}")))?;
        if output.status.code().is_some_and(|code| code < min_failure) {
            return Ok(());
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        Err(unusable(image, format_args!("{program} says {}", quoted(errors.trim()))))
    }

    pub(crate) fn create_if_missing(&self, quota: u64) -> Result<(), Problem> {
        if self.image().exists() {
            return Ok(());
        }
        let (file, path) = self.begin_image(quota)?;
        // fuse2fs writes no journal, and holds back a tenth of a file system that reserves nothing. An inode for each
        // 8 kB leaves room for a folder of packages.
        let layout =
            ["-q", "-F", "-t", "ext4", "-b", "4096", "-i", "8192", "-m", "0.1", "-O", "^has_journal,^resize_inode"];
        let extended = ["-E", "root_owner=0:0,lazy_itable_init=1,nodiscard"];
        self.run("mke2fs", &[&layout[..], &extended].concat(), &path, 1)?;
        self.install(&file, &path)
    }

    /// Repairs the file system, and gives its free blocks back to the host's disk. Deleted files then stay out of a snapshot.
    pub(crate) fn check(&self) -> Result<(), Problem> {
        let image = self.image();
        if !image.exists() {
            return Ok(());
        }
        self.run("e2fsck", &["-f", "-y", "-E", "discard"], &image, UNREPAIRED)?;
        File::open(&image).and_then(|file| file.sync_all()).map_err(|error| unusable(&image, error))
    }

    /// Also removes the images that were set aside or left unfinished.
    pub(crate) fn wipe(&self) -> Result<(), Problem> {
        let wipe = || {
            for entry in fs::read_dir(&self.folder)? {
                let entry = entry?;
                if entry.file_name().as_encoded_bytes().starts_with(IMAGE.as_bytes()) {
                    fs::remove_file(entry.path())?;
                }
            }
            io::Result::Ok(())
        };
        wipe().map_err(|error| unusable(&self.folder, error))
    }

    /// Keeps an image that has changes of which the object store never heard, under another name.
    pub(crate) fn set_aside(&self) -> Result<(), Problem> {
        let aside = self.folder.join(format!("home.img.superseded-{}", crate::record::unix_now()));
        if self.image().exists() {
            tracing::warn!("another host has changed this home since. The unsaved one is kept as {}", aside.display());
            fs::rename(self.image(), &aside).map_err(|error| unusable(&aside, error))?;
        }
        Ok(())
    }
}
