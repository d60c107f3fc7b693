//! Recordings in S3. One that is being written is in `recordings/ID.parts/OFFSET`, and then in `recordings/ID.fwr`.
//! Every method blocks.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use object_store::{
    ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig, aws::AmazonS3Builder, path::Path, prefix::PrefixStore,
};

use crate::{Problem, background::block_on, code};

/// Of a multipart upload. S3 wants at least 5 MiB.
const UPLOAD_CHUNK_BYTES: u64 = 8 << 20;
/// Of one range request.
const READ_BYTES: u64 = 512 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Bucket {
    store: Arc<dyn ObjectStore>,
    address: Arc<str>,
}

fn failed(address: &str, cause: impl std::fmt::Display) -> Problem {
    let hint =
        "Check that the bucket exists, and AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT.";
    Problem::new(code::STORE_UNAVAILABLE, format!("{address} cannot be used: {cause}."), hint)
}

fn whole_path(id: &str) -> Path {
    Path::from_iter([format!("{id}.fwr")])
}

fn parts_path(id: &str) -> Path {
    Path::from_iter([format!("{id}.parts")])
}

impl Bucket {
    pub(super) fn open(address: &str) -> Result<Self, Problem> {
        let rest = address.trim_start_matches("s3://");
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let prefix = Path::parse(prefix).map_err(|error| failed(address, error))?.join("recordings");
        // The next pass tries again.
        let retry = RetryConfig { max_retries: 1, ..RetryConfig::default() };
        // An endpoint that is given with http:// is meant so.
        let client = ClientOptions::new().with_allow_http(true).with_timeout(REQUEST_TIMEOUT);
        let builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_client_options(client);
        let store = builder.with_retry(retry).build().map_err(|error| failed(address, error))?;
        Ok(Self { store: Arc::new(PrefixStore::new(store, prefix)), address: address.into() })
    }

    fn run<T: Send>(&self, work: impl Future<Output = object_store::Result<T>> + Send) -> Result<T, Problem> {
        block_on(async { work.await.map_err(|error| failed(&self.address, error)) })
    }

    pub(super) fn put_part(&self, id: &str, offset: u64, bytes: Vec<u8>) -> Result<(), Problem> {
        self.run(self.store.put(&parts_path(id).join(format!("{offset:012}")), bytes.into())).map(drop)
    }

    pub(super) fn put_whole(&self, id: &str, file: File) -> Result<(), Problem> {
        let next_chunk = || {
            let mut chunk = Vec::new();
            (&file).take(UPLOAD_CHUNK_BYTES).read_to_end(&mut chunk).map_err(|error| {
                Problem::new(code::FILE_ERROR, format!("{id}.fwr cannot be read: {error}."), "Check the disk.")
            })?;
            Ok::<_, Problem>(chunk)
        };
        let mut chunk = next_chunk()?;
        if (chunk.len() as u64) < UPLOAD_CHUNK_BYTES {
            return self.run(self.store.put(&whole_path(id), chunk.into())).map(drop);
        }
        let mut upload = self.run(self.store.put_multipart(&whole_path(id)))?;
        let mut send = || {
            while !chunk.is_empty() {
                self.run(upload.put_part(std::mem::take(&mut chunk).into()))?;
                chunk = next_chunk()?;
            }
            self.run(upload.complete()).map(drop)
        };
        // The store bills for the chunks of an upload that is left open.
        send().inspect_err(|_| _ = self.run(upload.abort()))
    }

    /// Without a `whole_length`, it reads the parts.
    pub(super) fn read(&self, id: &str, whole_length: Option<u64>) -> Result<ObjectReader, Problem> {
        let mut objects = BTreeMap::new();
        if let Some(length) = whole_length {
            objects.insert(0, (whole_path(id), length));
        } else {
            for part in self.run(self.store.list(Some(&parts_path(id))).try_collect::<Vec<_>>())? {
                if let Some(Ok(offset)) = part.location.filename().map(str::parse) {
                    objects.insert(offset, (part.location, part.size));
                }
            }
            // The index may be older than the recording's end, as after a restore.
            if objects.is_empty() {
                objects.insert(0, (whole_path(id), self.run(self.store.head(&whole_path(id)))?.size));
            }
        }
        Ok(ObjectReader { bucket: self.clone(), objects, position: 0, fetched: (0, Bytes::new()) })
    }

    pub(super) fn delete_parts(&self, id: &str) -> Result<(), Problem> {
        let parts = self.store.list(Some(&parts_path(id))).map_ok(|part| part.location).boxed();
        self.run(async { self.store.delete_stream(parts).try_collect::<Vec<_>>().await }).map(drop)
    }

    pub(super) fn delete(&self, id: &str) -> Result<(), Problem> {
        self.delete_parts(id)?;
        self.run(async {
            match self.store.delete(&whole_path(id)).await {
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                other => other,
            }
        })
    }
}

/// Reads a recording by range requests.
pub(super) struct ObjectReader {
    bucket: Bucket,
    /// Each with its length, by its offset in the recording.
    objects: BTreeMap<u64, (Path, u64)>,
    position: u64,
    /// The last range, and its offset.
    fetched: (u64, Bytes),
}

impl Read for ObjectReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let (start, bytes) = &self.fetched;
        if !(*start..start + bytes.len() as u64).contains(&self.position) {
            let Some((offset, (path, length))) = self.objects.range(..=self.position).next_back() else { return Ok(0) };
            let from = self.position - offset;
            if from >= *length {
                return Ok(0);
            }
            let range = self.bucket.store.get_range(path, from..(from + READ_BYTES).min(*length));
            let bytes = self.bucket.run(range).map_err(|problem| io::Error::other(problem.message().to_owned()))?;
            self.fetched = (self.position, bytes);
        }
        let (start, bytes) = &self.fetched;
        let length = (&bytes[(self.position - start) as usize..]).read(out)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for ObjectReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let end = self.objects.last_key_value().map_or(0, |(offset, (_, length))| offset.saturating_add(*length));
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => end.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
