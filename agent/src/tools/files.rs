//! Reading and writing files under the node's shared folder.

use framewire_engine::{Bytes, Task};

use crate::{
    computer::Computer,
    error::{Error, Result},
    limits::check_range,
    session::Permission,
};

const DEFAULT_READ_BYTES: u32 = 64 << 10;
const MAX_READ_BYTES: u32 = 1 << 20;

/// The request of [`Computer::read_file`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadFile {
    /// Relative to the shared folder, which is `.` itself.
    pub path: String,
    /// The first byte to read.
    pub offset: u64,
    /// How many bytes to read: 64 KiB by default, and at most 1 MiB.
    pub length: u32,
}

impl ReadFile {
    /// Reads the first 64 KiB of `path`.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), offset: 0, length: DEFAULT_READ_BYTES }
    }
}

/// The output of [`Computer::read_file`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileContents {
    /// The bytes that were read. For a folder, the names in it, one on each line.
    pub data: Bytes,
    /// The size of the whole file, in bytes.
    pub size: u64,
    /// Whether the path is a folder.
    pub is_folder: bool,
    /// Whether more follows `data`.
    pub has_more: bool,
}

/// The request of [`Computer::write_file`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriteFile {
    /// Relative to the shared folder.
    pub path: String,
    /// At most 16 MiB.
    pub contents: Bytes,
}

impl WriteFile {
    /// Writes `contents` to `path`.
    pub fn new(path: impl Into<String>, contents: impl Into<Bytes>) -> Self {
        Self { path: path.into(), contents: contents.into() }
    }
}

/// The output of [`Computer::write_file`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriteOutput {
    /// The size of the file, in bytes.
    pub size: u64,
}

impl Computer {
    /// Reads a file under the shared folder, or lists a folder. It needs no control.
    pub async fn read_file(&self, request: ReadFile) -> Result<FileContents, Error> {
        let _call = self.session.begin_call(Permission::Files, &self.cancellation).await?;
        check_range("length", request.length, 1..=MAX_READ_BYTES)?;
        let task = Task::read(request.path, request.offset, request.length.into());
        let output = self.session.run_task(task, &self.cancellation).await?;
        Ok(FileContents { data: output.data, size: output.size, is_folder: output.is_folder, has_more: output.is_cut })
    }

    /// Creates or replaces a file under the shared folder atomically, with any folders that it needs.
    pub async fn write_file(&self, request: WriteFile) -> Result<WriteOutput, Error> {
        let _call = self.session.begin_call(Permission::Files, &self.cancellation).await?;
        let output = self.session.run_task(Task::write(request.path, request.contents), &self.cancellation).await?;
        Ok(WriteOutput { size: output.size })
    }
}
