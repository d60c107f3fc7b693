/** What the user has dropped or picked, as a flat sequence. */

/** A file, or with null an empty folder. `path` starts with the name of the item that it is part of. */
export interface LocalFile {
  readonly path: string;
  readonly file: File | null;
}

/** One file or folder that the user chose. */
export interface LocalItem {
  readonly name: string;
  files(): Promise<LocalFile[]>;
}

async function walk(entry: FileSystemEntry, path: string): Promise<LocalFile[]> {
  if (entry.isFile) {
    return [{ path, file: await new Promise<File>((...settle) => (entry as FileSystemFileEntry).file(...settle)) }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const nextBatch = () => new Promise<FileSystemEntry[]>((...settle) => reader.readEntries(...settle));
  const found: LocalFile[][] = [];
  for (let batch = await nextBatch(); batch.length > 0; batch = await nextBatch()) {
    for (const child of batch) found.push(await walk(child, `${path}/${child.name}`));
  }
  return found.length > 0 ? found.flat() : [{ path, file: null }];
}

const singleFile = (file: File): LocalItem => ({ name: file.name, files: async () => [{ path: file.name, file }] });

/** Only valid during the `drop` event. */
export function droppedItems({ items }: DataTransfer): LocalItem[] {
  return [...items].flatMap((item) => {
    const entry = item.webkitGetAsEntry();
    if (entry?.isDirectory) return { name: entry.name, files: () => walk(entry, entry.name) };
    const file = item.getAsFile();
    return file ? singleFile(file) : [];
  });
}

export function pickedItems(picked: File[]): LocalItem[] {
  const [folder] = picked[0]?.webkitRelativePath.split("/") ?? [];
  if (!folder) return picked.map(singleFile);
  return [{ name: folder, files: async () => picked.map((file) => ({ path: file.webkitRelativePath, file })) }];
}
