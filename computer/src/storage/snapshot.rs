//! Snapshots of a home's image. Since that is a file system, a snapshot has every mode, link and sparse file.
//!
//! The image is cut into chunks, each stored compressed as `NAME@ID/objects/HASH`, and once however many snapshots have
//! it. A snapshot is one more such object, which lists the chunks that are not all zeros.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io,
    os::unix::fs::FileExt,
    sync::Arc,
};

use aws_lc_rs::digest::{SHA256, digest};
use framewire_command::state_files::unusable;
use framewire_engine::Problem;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectStoreExt, path::Path};
use rustix::fs::{SeekFrom, seek};
use serde::{Deserialize, Serialize};

use super::Storage;
use crate::{
    error::{blocking, storage_error},
    home::Home,
    record::Definition,
};

const CHUNK_LENGTH: u64 = 1 << 20;
/// Of the file system, and so the least that is worth leaving as a hole.
const BLOCK_LENGTH: usize = 4096;
/// The list of the largest home's chunks fits.
const MAX_MANIFEST_LENGTH: u64 = 100 << 20;
const PARALLEL_TRANSFERS: usize = 8;

#[derive(Serialize, Deserialize)]
struct Manifest {
    size: u64,
    /// Each chunk's hash, by its index.
    chunks: BTreeMap<u64, String>,
}

fn objects(computer: &Definition) -> Path {
    Path::from_iter([&*computer.key(), "objects"])
}

fn hash_of(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

fn compress(bytes: &[u8]) -> Result<Vec<u8>, Problem> {
    let mut compressed = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    zstd_safe::compress(&mut compressed, bytes, 1).map_err(|code| storage_error(zstd_safe::get_error_name(code)))?;
    Ok(compressed)
}

/// The indices of the chunks that are not wholly a hole.
fn allocated_chunks(file: &File) -> io::Result<Vec<u64>> {
    let mut indices = Vec::new();
    let mut offset = 0;
    loop {
        let index = match seek(file, SeekFrom::Data(offset)) {
            Err(rustix::io::Errno::NXIO) => return Ok(indices),
            start => start? / CHUNK_LENGTH,
        };
        indices.push(index);
        offset = (index + 1) * CHUNK_LENGTH;
    }
}

impl Storage {
    /// Uploads what the store lacks of the home, and returns the snapshot's id. It counts only once it is committed.
    pub(crate) async fn upload(&self, computer: &Definition, home: &Home) -> Result<String, Problem> {
        let (folder, image) = (objects(computer), home.image());
        let known = self.list(&folder).await?;
        let known: Arc<HashSet<String>> = Arc::new(known.iter().filter_map(Path::filename).map(Into::into).collect());
        let open = || {
            let file = File::open(&image)?;
            io::Result::Ok((file.metadata()?.len(), allocated_chunks(&file)?, Arc::new(file)))
        };
        let (size, indices, file) = open().map_err(|error| unusable(&image, error))?;
        let upload = |index: u64| {
            let (file, known, image, folder) = (file.clone(), known.clone(), image.clone(), folder.clone());
            let read = move || {
                let mut chunk = vec![0; CHUNK_LENGTH.min(size - index * CHUNK_LENGTH) as usize];
                file.read_exact_at(&mut chunk, index * CHUNK_LENGTH).map_err(|error| unusable(&image, error))?;
                if is_zero(&chunk) {
                    return Ok(None);
                }
                let hash = hash_of(&chunk);
                Ok(Some(((!known.contains(&hash)).then(|| compress(&chunk)).transpose()?, hash)))
            };
            async move {
                let Some((missing, hash)) = blocking(read).await? else { return Ok(None) };
                if let Some(compressed) = missing {
                    self.store.put(&folder.join(&*hash), compressed.into()).await.map_err(storage_error)?;
                }
                Ok::<_, Problem>(Some((index, hash)))
            }
        };
        let chunks: Vec<_> =
            stream::iter(indices).map(upload).buffer_unordered(PARALLEL_TRANSFERS).try_collect().await?;
        let manifest = Manifest { size, chunks: chunks.into_iter().flatten().collect() };
        let manifest = serde_json::to_vec(&manifest).map_err(storage_error)?;
        let id = hash_of(&manifest);
        self.store.put(&folder.join(&*id), compress(&manifest)?.into()).await.map_err(storage_error)?;
        Ok(id)
    }

    async fn fetch(&self, computer: &Definition, hash: &str, max_length: u64) -> Result<Vec<u8>, Problem> {
        let path = objects(computer).join(hash);
        let object = self.store.get(&path).await.map_err(storage_error)?;
        let damaged = storage_error(format_args!("the object {path} is damaged"));
        if object.meta.size > zstd_safe::compress_bound(max_length as usize) as u64 {
            return Err(damaged);
        }
        let (compressed, hash) = (object.bytes().await.map_err(storage_error)?, hash.to_owned());
        let unpack = move || {
            let length = zstd_safe::get_frame_content_size(&compressed).ok()?.filter(|&length| length <= max_length)?;
            let mut bytes = Vec::with_capacity(length as usize);
            zstd_safe::decompress(&mut bytes, &compressed).ok()?;
            (hash_of(&bytes) == hash).then_some(bytes)
        };
        blocking(move || unpack().ok_or(damaged)).await
    }

    async fn manifest(&self, computer: &Definition, id: &str) -> Result<Manifest, Problem> {
        let manifest: Manifest =
            serde_json::from_slice(&self.fetch(computer, id, MAX_MANIFEST_LENGTH).await?).map_err(storage_error)?;
        let chunk_count = manifest.size.div_ceil(CHUNK_LENGTH);
        if manifest.size > computer.settings.quota || manifest.chunks.keys().any(|&index| index >= chunk_count) {
            return Err(storage_error("a snapshot is larger than the computer's quota"));
        }
        Ok(manifest)
    }

    /// The image that is here stays until the new one is whole.
    pub(crate) async fn restore(&self, computer: &Definition, id: &str, home: &Arc<Home>) -> Result<(), Problem> {
        let Manifest { size, chunks } = self.manifest(computer, id).await?;
        let (file, path) = home.begin_image(size)?;
        let file = Arc::new(file);
        let download = |(index, hash): (u64, String)| {
            let (file, path) = (file.clone(), path.clone());
            async move {
                let chunk = self.fetch(computer, &hash, CHUNK_LENGTH).await?;
                let write = move || {
                    let blocks = chunk.chunks(BLOCK_LENGTH).zip((index * CHUNK_LENGTH..).step_by(BLOCK_LENGTH));
                    let written = blocks
                        .filter(|(block, _)| !is_zero(block))
                        .try_for_each(|(block, at)| file.write_all_at(block, at));
                    written.map_err(|error| unusable(&path, error))
                };
                blocking(write).await
            }
        };
        stream::iter(chunks).map(download).buffer_unordered(PARALLEL_TRANSFERS).try_collect::<()>().await?;
        let home = home.clone();
        blocking(move || home.install(&file, &path)).await
    }

    /// Removes the objects that the committed snapshot does not need.
    pub(crate) async fn remove_all_but(&self, computer: &Definition, id: Option<&str>) -> Result<(), Problem> {
        let mut needed = HashSet::new();
        if let Some(id) = id {
            needed.extend(self.manifest(computer, id).await?.chunks.into_values().chain([id.into()]));
        }
        let mut all = self.list(&objects(computer)).await?;
        all.retain(|path| !needed.contains(path.filename().unwrap_or_default()));
        let deletions = self.store.delete_stream(stream::iter(all).map(Ok).boxed());
        deletions.map_ok(drop).try_collect().await.map_err(storage_error)
    }
}
