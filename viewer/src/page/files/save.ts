/** Hands a download to the browser once it is whole, so that a failure leaves no partial file. */

import type { Bytes } from "../../wire/bytes.ts";
import { create } from "../dom.ts";

/** A larger file is collected in the page's private file system, and not in memory. */
const MAX_MEMORY_BYTES = 16 << 20;
const BLOCK_BYTES = 1 << 20;
const FOLDER = "downloads";
/** The browser does not tell when it has copied the collected file. */
const KEEP_MS = 10 * 60_000;

export interface Download {
  readonly stream: WritableStream<Bytes>;
  /** Call once the stream has been closed. */
  save(name: string): Promise<void>;
  discard(): void;
}

function handOver(content: Blob, name: string): void {
  // With another type, a browser might open the node's file as a page of this origin.
  const href = URL.createObjectURL(content.slice(0, content.size, "application/octet-stream"));
  create("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
}

function inMemory(): Download {
  const parts: Blob[] = [];
  return {
    stream: new WritableStream({ write: (part) => void parts.push(new Blob([part])) }),
    save: async (name) => handOver(new Blob(parts), name),
    discard: () => undefined,
  };
}

/** Each write to a file is a round trip to another process, so many parts are joined for one. */
function buffered(file: FileSystemWritableFileStream): WritableStream<Bytes> {
  const block = new Uint8Array(BLOCK_BYTES);
  let length = 0;
  const flush = async () => {
    await file.write(block.subarray(0, length));
    length = 0;
  };
  return new WritableStream({
    write: async (part) => {
      if (length + part.length > BLOCK_BYTES) await flush();
      block.set(part, length);
      length += part.length;
    },
    close: () => flush().then(() => file.close()),
    abort: (reason) => file.abort(reason),
  });
}

async function onDisk(folder: FileSystemDirectoryHandle): Promise<Download> {
  const id = crypto.randomUUID();
  const handle = await folder.getFileHandle(id, { create: true });
  const discard = () => void folder.removeEntry(id).catch(() => undefined);
  const save = async (name: string) => {
    handOver(await handle.getFile(), name);
    setTimeout(discard, KEEP_MS);
  };
  return { stream: buffered(await handle.createWritable()), save, discard };
}

const privateFolder = async (create: boolean) =>
  (await navigator.storage.getDirectory()).getDirectoryHandle(FOLDER, { create });

export function startDownload(size: number): Promise<Download> {
  if (size <= MAX_MEMORY_BYTES) return Promise.resolve(inMemory());
  // There is no private file system without HTTPS, or in some private windows.
  return privateFolder(true).then(onDisk).catch(inMemory);
}

/** Removes what a page that was closed early has left. A file that is still being written is locked, and stays. */
export async function removeOldDownloads(): Promise<void> {
  const folder = await privateFolder(false).catch(() => null);
  for await (const handle of folder?.values() ?? []) {
    const file = await (handle as FileSystemFileHandle).getFile().catch(() => null);
    if (file && Date.now() - file.lastModified > KEEP_MS) await folder?.removeEntry(handle.name).catch(() => undefined);
  }
}
