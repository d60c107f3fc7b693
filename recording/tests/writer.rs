//! The writer thread, on a real folder.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
    time::SystemTime,
};

use framewire_protocol::PresetName;
use framewire_recording::{Block, Destination, FileWriter, Reader, RecordingParams, Title, flag};

struct Folder(tempfile::TempDir);

impl Destination for Folder {
    fn create(&self, title: &Title) -> io::Result<(File, PathBuf)> {
        let path = self.0.path().join(&title.label);
        let mut file = File::create(&path)?;
        file.write_all(&title.opening())?;
        Ok((file, path))
    }

    fn reserve(&self, _bytes: u64) -> io::Result<File> {
        tempfile::tempfile_in(self.0.path())
    }

    fn on_written(&self, _bytes: u64) {}
}

#[tokio::test]
async fn closing_waits_until_every_file_is_written() {
    let folder = Arc::new(Folder(tempfile::tempdir().unwrap()));
    let writer = FileWriter::start(folder.clone()).unwrap();
    for label in ["first", "second"] {
        writer.begin("desk", RecordingParams { label: label.into(), preset: PresetName::Native }, SystemTime::now());
        writer.write(Block::new(flag::RESTART, 0));
        writer.write(Block::new(flag::END, 1000));
    }
    writer.close().await;
    for label in ["first", "second"] {
        let mut reader = Reader::open(&folder.0.path().join(label), label).unwrap();
        assert_eq!(reader.title().unwrap().label, label);
        assert_eq!(reader.ending().unwrap(), (1000, true));
    }
}
