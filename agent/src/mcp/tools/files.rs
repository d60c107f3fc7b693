//! `computer_read_file` and `computer_write_file`.

use base64::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    computer::Computer,
    error::{Error, Result},
    mcp::response::Response,
    tools::files::{FileContents, ReadFile, WriteFile},
};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    #[serde(alias = "utf-8", alias = "text")]
    Utf8,
    Base64,
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct ReadArguments {
    /// From the shared folder, which is `.` itself.
    path: String,
    /// The first byte; 0 by default.
    offset: Option<u64>,
    /// How many bytes: 65,536 by default, and at most 1,048,576.
    length: Option<u32>,
    /// By default `utf8` if it is text, and else `base64`.
    encoding: Option<Encoding>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct ReadResult {
    /// Of a folder, its names, one a line.
    content: String,
    encoding: Encoding,
    /// Of the whole file, in bytes.
    size: u64,
    is_folder: bool,
    /// Where to go on, if there is more.
    next_offset: Option<u64>,
}

pub(in crate::mcp) async fn read_file(computer: Computer, arguments: ReadArguments) -> Result<Response<ReadResult>> {
    let offset = arguments.offset.unwrap_or(0);
    let mut request = ReadFile::new(&arguments.path);
    request.offset = offset;
    request.length = arguments.length.unwrap_or(request.length);

    let file = computer.read_file(request).await?;
    let text = as_text(&file, arguments.encoding);
    let length = text.map_or(file.data.len(), str::len);
    let result = ReadResult {
        content: text.map_or_else(|| BASE64_STANDARD.encode(&file.data), Into::into),
        encoding: if text.is_some() { Encoding::Utf8 } else { Encoding::Base64 },
        size: file.size,
        is_folder: file.is_folder,
        next_offset: file.has_more.then(|| offset + length as u64),
    };
    Ok(Response::new(format!("Read {length} of the {} bytes of {}.", file.size, arguments.path), result))
}

/// `None` if the data has to go as base64.
fn as_text(file: &FileContents, requested: Option<Encoding>) -> Option<&str> {
    if requested == Some(Encoding::Base64) || requested.is_none() && file.data.contains(&0) {
        return None;
    }
    match str::from_utf8(&file.data) {
        // A character that the end of this read splits is left for the next read.
        Err(error) if file.has_more && error.error_len().is_none() && error.valid_up_to() > 0 => {
            str::from_utf8(&file.data[..error.valid_up_to()]).ok()
        }
        text => text.ok(),
    }
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct WriteArguments {
    /// From the shared folder.
    path: String,
    /// At most 16 MiB.
    content: String,
    /// `utf8` by default.
    encoding: Option<Encoding>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct WriteResult {
    /// In bytes.
    size: u64,
}

pub(in crate::mcp) async fn write_file(computer: Computer, arguments: WriteArguments) -> Result<Response<WriteResult>> {
    let WriteArguments { path, content, encoding } = arguments;
    let contents = match encoding {
        Some(Encoding::Base64) => decode_base64(&content)?,
        Some(Encoding::Utf8) | None => content.into_bytes(),
    };
    let size = computer.write_file(WriteFile::new(&path, contents)).await?.size;
    Ok(Response::new(format!("Wrote {size} bytes to {path}."), WriteResult { size }))
}

/// Ignores whitespace and padding.
fn decode_base64(text: &str) -> Result<Vec<u8>> {
    let compact: String = text.split_whitespace().collect();
    BASE64_STANDARD_NO_PAD.decode(compact.trim_end_matches('=')).map_err(|error| {
        Error::invalid(format!("The content is not base64: {error}"), "Encode it again, or give it as utf8.")
    })
}
