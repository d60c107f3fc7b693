// The node's shared folder, as the holder of control reaches it.

export interface FileEntry {
  readonly name: string;
  readonly isFolder: boolean;
  readonly size: number;
  /** Comparable with `Date.now()`. */
  readonly modified: number;
}

export interface TransferOptions {
  /** Cancels the transfer, which then leaves nothing behind. An upload whose last part has arrived completes. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (bytes: number, total: number) => void;
}

export interface UploadOptions extends TransferOptions {
  /** Without it, an existing file fails the upload with the code `file_exists`. */
  readonly replaces?: boolean;
}

/**
 * Paths are relative to the folder, with `/` between names. Each call waits for control, and resumes after a lost
 * connection. It rejects if the node refuses it, or if the view fails, is removed or gets another node's link. The error's
 * `problem` says why.
 */
export interface SharedFolder {
  /** The node offers the folder to this link. */
  readonly isOffered: boolean;
  list(path: string, options?: Pick<TransferOptions, "signal">): Promise<FileEntry[]>;
  createFolder(path: string, options?: Pick<TransferOptions, "signal">): Promise<void>;
  /** Creates the folders on the way. The file appears only when it is whole. */
  upload(path: string, file: Blob, options?: UploadOptions): Promise<void>;
  /** Closes `destination` at the end, and aborts it on a failure. */
  download(
    path: string,
    destination: WritableStream<Uint8Array<ArrayBuffer>>,
    options?: TransferOptions,
  ): Promise<void>;
}
