/** Hands a download to the browser once it is whole, so that a failure leaves no partial file. */

import type { Bytes } from "../../wire/bytes.ts";
import { create } from "../dom.ts";

/** A larger file is collected in the page's private file system, and not in memory. */
const MAX_MEMORY_BYTES = 16 << 20;
const BLOCK_BYTES = 1 << 20;
const FOLDER = "downloads";
/** The browser does not tell when it has copied the collected file. */
const KEEP_MS = 10 * 60_000;

/** A file in the page's private file system. */
interface TemporaryFile {
  readonly handle: FileSystemFileHandle;
  readonly writable: FileSystemWritableFileStream;
  remove(): void;
}

function handOver(content: Blob, name: string): void {
  // With another type, a browser might open the node's file as a page of this origin.
  const href = URL.createObjectURL(content.slice(0, content.size, "application/octet-stream"));
  create("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
}

const privateFolder = async (create: boolean) =>
  (await navigator.storage.getDirectory()).getDirectoryHandle(FOLDER, { create });

async function createTemporaryFile(): Promise<TemporaryFile> {
  const folder = await privateFolder(true);
  const id = crypto.randomUUID();
  const handle = await folder.getFileHandle(id, { create: true });
  const remove = () => void folder.removeEntry(id).catch(() => undefined);
  return { handle, writable: await handle.createWritable(), remove };
}

export class Download {
  readonly stream = new WritableStream<Bytes>({
    write: (part) => this.append(part),
    close: () => this.flush().then(() => this.file?.writable.close()),
    abort: (reason) => this.file?.writable.abort(reason),
  });
  /** Each write to a file or a Blob is a round trip to another process, so many parts are joined for one. */
  private block = new Uint8Array();
  private blockLength = 0;
  private inMemory = new Blob();
  /** Undefined while the download is small, and null if there is no private file system. */
  private file: TemporaryFile | null | undefined;

  /** Call once the stream has been closed. */
  async save(name: string): Promise<void> {
    handOver((await this.file?.handle.getFile()) ?? this.inMemory, name);
    if (this.file) setTimeout(this.file.remove, KEEP_MS);
  }

  discard(): void {
    this.file?.remove();
  }

  private async append(part: Bytes): Promise<void> {
    // A download that waits for its turn takes no memory.
    if (this.block.length === 0) this.block = new Uint8Array(BLOCK_BYTES);
    if (this.blockLength + part.length > BLOCK_BYTES) await this.flush();
    this.block.set(part, this.blockLength);
    this.blockLength += part.length;
  }

  private async flush(): Promise<void> {
    if (this.file === undefined && this.inMemory.size + this.blockLength > MAX_MEMORY_BYTES) {
      // There is no private file system without HTTPS, or in some private windows.
      this.file = await createTemporaryFile().catch(() => null);
      await this.file?.writable.write(this.inMemory);
      if (this.file) this.inMemory = new Blob();
    }
    const bytes = this.block.subarray(0, this.blockLength);
    if (this.file) await this.file.writable.write(bytes);
    else this.inMemory = new Blob([this.inMemory, bytes]);
    this.blockLength = 0;
  }
}

/** Removes what a page that was closed early has left. A file that is still being written is locked, and stays. */
export async function removeOldDownloads(): Promise<void> {
  const folder = await privateFolder(false).catch(() => null);
  for await (const handle of folder?.values() ?? []) {
    const file = await (handle as FileSystemFileHandle).getFile().catch(() => null);
    if (file && Date.now() - file.lastModified > KEEP_MS) await folder?.removeEntry(handle.name).catch(() => undefined);
  }
}
