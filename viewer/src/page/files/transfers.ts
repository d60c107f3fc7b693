import type { SharedFolder, UploadOptions } from "../../files.ts";
import { ProblemError } from "../../problems.ts";
import { formatBytes } from "../format.ts";
import type { LocalItem } from "./local-files.ts";
import { Download } from "./save.ts";
import { type Resolution, TransferRow } from "./transfer-row.ts";

/** Returns false if the name is taken. */
async function uploadIfFree(folder: SharedFolder, path: string, file: File, options: UploadOptions): Promise<boolean> {
  try {
    await folder.upload(path, file, options);
    return true;
  } catch (error) {
    if (error instanceof ProblemError && error.problem.code === "file_exists") return false;
    throw error;
  }
}

/** As in "notes (2).txt". */
export const numbered = (path: string, number: number) => path.replace(/(?<=[^/])(\.[^./]*)?$/, ` (${number})$1`);

/** `prefix` is empty, or the destination's path with a slash at its end. One answer holds for all of a folder's files. */
export function upload(folder: SharedFolder, item: LocalItem, prefix: string, onQuestion: () => void): Promise<void> {
  const row = new TransferRow(item.name);
  const { signal } = row;
  return row.run(async () => {
    const files = await item.files();
    const total = files.reduce((sum, { file }) => sum + (file?.size ?? 0), 0);
    let done = 0;
    let skipped = 0;
    let resolution: Resolution | undefined;
    const options = { signal, onProgress: (bytes: number) => row.showProgress(done + bytes, total) };
    for (const { path, file } of files) {
      const target = prefix + path;
      if (!file) await folder.createFolder(target, options);
      else if (!(await uploadIfFree(folder, target, file, options))) {
        if (!resolution) onQuestion();
        const others = files.length > 1 ? " The answer also holds for the other files of this folder." : "";
        resolution ??= await row.ask(`${path} is already there.${others}`);
        if (resolution === "Replace") await folder.upload(target, file, { ...options, replaces: true });
        if (resolution === "Skip") skipped++;
        let number = 2;
        while (resolution === "Keep both" && !(await uploadIfFree(folder, numbered(target, number), file, options)))
          number++;
      }
      done += file?.size ?? 0;
    }
    if (skipped === files.length) return "Skipped.";
    return skipped > 0
      ? `Uploaded, with ${skipped} of ${files.length} files skipped.`
      : `Uploaded ${formatBytes(total)}.`;
  });
}

export function download(folder: SharedFolder, prefix: string, name: string): Promise<void> {
  const row = new TransferRow(name);
  return row.run(async () => {
    const target = new Download();
    try {
      const onProgress = (bytes: number, total: number) => row.showProgress(bytes, total);
      await folder.download(prefix + name, target.stream, { signal: row.signal, onProgress });
      await target.save(name);
    } catch (error) {
      target.discard();
      throw error;
    }
    return "Downloaded.";
  });
}
