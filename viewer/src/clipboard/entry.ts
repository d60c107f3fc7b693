import type { ClipboardType } from "../wire/builtin.ts";

/** What a clipboard holds, in each of its formats. */
export type ClipboardEntry = ReadonlyMap<ClipboardType, Blob>;

/** Only valid during the `paste` event. Browsers offer every pasted image as a PNG. */
export function pastedEntry(data: DataTransfer | null): ClipboardEntry {
  const entry = new Map<ClipboardType, Blob>();
  for (const type of ["text/plain", "text/html"] as const) {
    const text = data?.getData(type);
    if (text) entry.set(type, new Blob([text], { type }));
  }
  const image = [...(data?.files ?? [])].find(({ type }) => type === "image/png");
  if (image) entry.set("image/png", image);
  return entry;
}

/** Rejects if the browser refuses. */
export async function writeClipboard(entry: ClipboardEntry): Promise<void> {
  if (isSecureContext) return navigator.clipboard.write([new ClipboardItem(Object.fromEntries(entry))]);
  // Without HTTPS only a `copy` event can write, and it takes no image.
  const texts = [...entry].filter(([type]) => type !== "image/png");
  const contents = await Promise.all(texts.map(([, blob]) => blob.text()));
  const onCopy = (event: ClipboardEvent) => {
    event.preventDefault();
    event.stopImmediatePropagation();
    for (const [index, [type]] of texts.entries()) event.clipboardData?.setData(type, contents[index]);
  };
  window.addEventListener("copy", onCopy, { capture: true });
  const isCopied = texts.length > 0 && document.execCommand("copy");
  window.removeEventListener("copy", onCopy, { capture: true });
  if (!isCopied) throw new Error("the browser refused");
}
