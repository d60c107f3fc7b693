//! Uploads what is dropped on the window into the node's shared folder. A name that is taken gets a number.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::SystemTime,
};

use framewire_engine::{
    Bytes, Problem, Viewer,
    builtin::{self, FILES, FileAnswer, FileReply, FileRequest, FileStep},
    code,
};
use tokio::time::Instant;

use super::delay_window::DelayWindow;

struct Item {
    local: PathBuf,
    /// Its path in the shared folder.
    path: String,
}

struct Transfer {
    item: Item,
    /// `None` for a folder.
    file: Option<File>,
    size: u64,
    modified: Option<SystemTime>,
    key: String,
    /// Above 1, it is added to the name.
    number: u32,
    /// How much has been sent. `None` until the node has said where to go on, and after `Finish`.
    sent: Option<u64>,
    confirmed: u64,
}

struct Pending {
    id: u32,
    length: u64,
    sent_at: Instant,
}

#[derive(Default)]
pub(super) struct Uploader {
    queue: VecDeque<Item>,
    current: Option<Transfer>,
    pending: VecDeque<Pending>,
    last_id: u32,
    is_available: bool,
    window: DelayWindow,
}

fn unreadable(path: &Path, error: io::Error) -> Problem {
    Problem::new(code::FILE_ERROR, format!("{} cannot be read: {error}.", path.display()), "The upload has stopped.")
}

impl Transfer {
    fn path(&self) -> String {
        let Self { item: Item { path, .. }, number, .. } = self;
        let extension = Path::new(path).extension().map_or(0, |extension| extension.len() + 1);
        let (stem, extension) = path.split_at(path.len() - extension);
        if *number > 1 { format!("{stem} ({number}){extension}") } else { path.clone() }
    }

    fn first_step(&self) -> FileStep {
        match self.file {
            Some(_) => FileStep::Create { path: self.path(), size: self.size, key: self.key.clone(), replaces: false },
            None => FileStep::CreateFolder { path: self.path() },
        }
    }

    /// The parts of a file that has changed meanwhile may not belong together.
    fn check_unchanged(&self) -> io::Result<()> {
        let metadata = self.file.as_ref().ok_or(io::ErrorKind::IsADirectory)?.metadata()?;
        if (metadata.len(), metadata.modified().ok()) == (self.size, self.modified) {
            Ok(())
        } else {
            Err(io::Error::other("it has changed during the upload"))
        }
    }

    fn read(&mut self, offset: u64, length: u64) -> io::Result<Bytes> {
        let mut data = vec![0; length as usize];
        let file = self.file.as_mut().ok_or(io::ErrorKind::IsADirectory)?;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut data)?;
        Ok(data.into())
    }
}

impl Uploader {
    /// The file under way, and how far it is.
    pub(super) fn progress(&self) -> Option<String> {
        let transfer = self.current.as_ref()?;
        Some(format!("uploading {}: {}%", transfer.path(), 100 * transfer.confirmed / transfer.size.max(1)))
    }

    pub(super) fn on_input(&mut self) {
        self.window.on_input(Instant::now());
    }

    pub(super) fn add(&mut self, local: PathBuf, viewer: &mut Viewer) -> Result<(), Problem> {
        if !self.is_available {
            let hint = "That takes control, and a share with `--allow files`.";
            return Err(Problem::new(code::NOT_ALLOWED, "The file was not uploaded.", hint));
        }
        let path = local.file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.queue.push_back(Item { local, path });
        self.advance(viewer)
    }

    pub(super) fn cancel(&mut self, viewer: &mut Viewer) {
        self.queue.clear();
        if self.current.take().is_some() {
            self.send(FileStep::Cancel {}, viewer);
        }
        self.pending.clear();
    }

    /// Call when control or the channels have changed.
    pub(super) fn update(&mut self, viewer: &mut Viewer) -> Result<(), Problem> {
        let was_available = self.is_available;
        self.is_available = viewer.has_control() && viewer.offers(FILES);
        if self.is_available == was_available {
            return Ok(());
        }
        self.resume(viewer)
    }

    /// Goes on with an interrupted upload where the node has got to.
    pub(super) fn resume(&mut self, viewer: &mut Viewer) -> Result<(), Problem> {
        self.pending.clear();
        self.window.restart();
        if let Some(transfer) = &mut self.current {
            transfer.sent = None;
        }
        self.advance(viewer)
    }

    /// Returns the path of the last upload, once all are done.
    pub(super) fn on_message(&mut self, data: Bytes, viewer: &mut Viewer) -> Result<Option<String>, Problem> {
        let Some(FileReply { id, answer }) = builtin::decode(data) else { return Ok(None) };
        let Some(&Pending { length, sent_at, .. }) = self.pending.front().filter(|pending| pending.id == id) else {
            return Ok(None);
        };
        self.pending.pop_front();
        self.window.on_answer(length, sent_at, Instant::now());
        let Some(transfer) = &mut self.current else { return Ok(None) };
        let mut finished = None;
        match answer {
            FileAnswer::Created { offset } => {
                transfer.confirmed = offset.min(transfer.size);
                transfer.sent = Some(transfer.confirmed);
            }
            FileAnswer::Failed { problem } if problem.code() == code::FILE_EXISTS => transfer.number += 1,
            FileAnswer::Failed { problem } => {
                self.cancel(viewer);
                return Err(problem);
            }
            _ if length > 0 => transfer.confirmed += length,
            _ => finished = self.current.take().map(|transfer| transfer.path()),
        }
        self.advance(viewer)?;
        Ok(finished.filter(|_| self.current.is_none()))
    }

    fn send(&mut self, step: FileStep, viewer: &mut Viewer) {
        let length = if let FileStep::Write { data, .. } = &step { data.len() as u64 } else { 0 };
        self.last_id = self.last_id.wrapping_add(1);
        self.pending.push_back(Pending { id: self.last_id, length, sent_at: Instant::now() });
        // Without a connection, `update` follows.
        _ = viewer.send_message(FILES, builtin::encode(&FileRequest { id: self.last_id, step }));
    }

    /// Sends all that may be sent now.
    fn advance(&mut self, viewer: &mut Viewer) -> Result<(), Problem> {
        while self.is_available {
            match self.next_step().inspect_err(|_| self.cancel(viewer))? {
                Some(step) => {
                    viewer.subscribe(FILES);
                    self.send(step, viewer);
                }
                None => break,
            }
        }
        Ok(())
    }

    fn next_step(&mut self) -> Result<Option<FileStep>, Problem> {
        if self.current.is_none()
            && let Some(item) = self.queue.pop_front()
        {
            let local = item.local.clone();
            self.current = Some(self.open(item).map_err(|error| unreadable(&local, error))?);
        }
        let Some(transfer) = &mut self.current else { return Ok(None) };
        let Some(offset) = transfer.sent else { return Ok(self.pending.is_empty().then(|| transfer.first_step())) };
        if offset == transfer.size {
            transfer.check_unchanged().map_err(|error| unreadable(&transfer.item.local, error))?;
            transfer.sent = None;
            return Ok(Some(FileStep::Finish {}));
        }
        let length = self.window.part_length(Instant::now()).min(transfer.size - offset);
        if offset + length - transfer.confirmed > self.window.size {
            return Ok(None);
        }
        let data = transfer.read(offset, length).map_err(|error| unreadable(&transfer.item.local, error))?;
        transfer.sent = Some(offset + length);
        Ok(Some(FileStep::Write { offset, data }))
    }

    /// Queues a folder's files and folders. Links in it are not followed, since they may lead to what was not meant.
    fn open(&mut self, item: Item) -> io::Result<Transfer> {
        let metadata = fs::metadata(&item.local)?;
        let file = if metadata.is_dir() {
            for entry in fs::read_dir(&item.local)? {
                let entry = entry?;
                if entry.file_type().is_ok_and(|kind| kind.is_file() || kind.is_dir()) {
                    let path = format!("{}/{}", item.path, entry.file_name().to_string_lossy());
                    self.queue.push_front(Item { local: entry.path(), path });
                }
            }
            None
        } else if metadata.is_file() {
            Some(File::open(&item.local)?)
        } else {
            return Err(io::Error::other("it is not a regular file"));
        };
        let key = format!("{}-{:?}", std::process::id(), Instant::now());
        let modified = metadata.modified().ok();
        Ok(Transfer { item, file, size: metadata.len(), modified, key, number: 1, sent: None, confirmed: 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_grows_during_its_upload_is_not_finished() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "abc").unwrap();
        let mut uploader = Uploader::default();
        uploader.queue.push_back(Item { local: file.path().into(), path: "a".into() });
        assert!(matches!(uploader.next_step(), Ok(Some(FileStep::Create { size: 3, .. }))));
        uploader.current.as_mut().unwrap().sent = Some(0);
        assert!(matches!(uploader.next_step(), Ok(Some(FileStep::Write { .. }))));
        fs::write(&file, "abcd").unwrap();
        assert!(uploader.next_step().unwrap_err().to_string().contains("has changed"));
    }
}
