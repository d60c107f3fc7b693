import type { FramewireView } from "../../element/view.ts";
import type { FileEntry } from "../../files.ts";
import { problemOf } from "../../problems.ts";
import type { ViewState } from "../../state.ts";
import { byId, create, setText } from "../dom.ts";
import { formatBytes } from "../format.ts";
import { setUpPanel } from "../panel.ts";
import type { ShowToast } from "../toast.ts";
import { droppedItems, type LocalItem, pickedItems } from "./local-files.ts";
import { removeOldDownloads } from "./save.ts";
import { TransferRow } from "./transfer-row.ts";
import { download, upload } from "./transfers.ts";

/** More rows would make the page sluggish. */
const MAX_ROWS = 2000;

/** The panel that browses the node's shared folder, and the uploads that a drop on the page starts. */
export function setUpFiles(view: FramewireView, showToast: ShowToast): void {
  const panel = byId("files-panel");
  const list = byId("entries");
  /** The names from the shared folder down to the one that is shown. */
  let names: string[] = [];
  let listing = new AbortController();
  let isUsable = false;
  const prefix = () => names.map((name) => `${name}/`).join("");

  function row(label: string, detail: string, act: () => void): HTMLElement {
    const item = create("li");
    const button = item.appendChild(create("button", { type: "button" }));
    button.append(create("span", { textContent: label }), create("small", { textContent: detail }));
    button.addEventListener("click", act);
    return item;
  }

  function entryRow({ name, isFolder, size }: FileEntry): HTMLElement {
    if (isFolder) return row(`${name}/`, "", () => enter([...names, name]));
    return row(name, formatBytes(size), () => void download(view.files, prefix(), name));
  }

  function enter(path: string[]): void {
    names = path;
    showRows([], "");
    void refresh();
  }

  function showRows(entries: FileEntry[], note: string): void {
    if (list.contains(document.activeElement)) panel.focus();
    const up = names.length > 0 && isUsable ? [row("../", "Up", () => enter(names.slice(0, -1)))] : [];
    list.replaceChildren(...up, ...entries.slice(0, MAX_ROWS).map(entryRow));
    setText("files-path", `/${prefix()}`);
    setText("files-note", note);
  }

  async function refresh(): Promise<void> {
    listing.abort();
    if (panel.hidden) return;
    if (!isUsable) return showRows([], "Take control to see the files, and to go on with transfers.");
    listing = new AbortController();
    const { signal } = listing;
    try {
      const entries = await view.files.list(names.join("/"), { signal });
      const cut = entries.length > MAX_ROWS ? `These are the first ${MAX_ROWS} of ${entries.length}.` : "";
      if (!signal.aborted) showRows(entries, entries.length ? cut : "This folder is empty. Drop files on the page.");
    } catch (error) {
      if (!signal.aborted) showRows([], problemOf(error).message);
    }
  }

  function start(items: LocalItem[]): void {
    setOpen(true);
    let left = items.length;
    for (const item of items) {
      void upload(view.files, item, prefix(), () => setOpen(true)).then(() => {
        if (--left === 0) void refresh();
      });
    }
  }

  function explainRefusedDrop(): void {
    const obstacle = ({ phase, control }: ViewState) => {
      if (phase !== "live") return "Files can be uploaded only while the desktop is connected.";
      if (!control.allowed.files) return "The host does not share files. That takes --allow files.";
      if (!view.files.isOffered) return "This link cannot upload files.";
      return control.isMine ? "" : "Take control to upload files.";
    };
    const message = obstacle(view.state);
    showToast({ message, hint: "" }, (state) => obstacle(state) === message);
  }

  const setOpen = setUpPanel("files", () => void refresh());
  view.addEventListener("statechange", ({ detail: { control } }) => {
    byId("files").hidden = !view.files.isOffered && panel.hidden;
    if (isUsable === (view.files.isOffered && control.isMine)) return;
    isUsable = !isUsable;
    byId("upload-buttons").hidden = !isUsable;
    void refresh();
  });
  for (const id of ["upload-files", "upload-folder"]) {
    const picker = byId(`${id}-picker`) as HTMLInputElement;
    byId(id).addEventListener("click", () => picker.click());
    picker.addEventListener("change", () => {
      start(pickedItems([...(picker.files ?? [])]));
      picker.value = "";
    });
  }
  // Left to the browser, a dropped file would replace the page.
  const onDrag = (event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    byId("drop-hint").hidden = event.type !== "dragover" || !isUsable;
    setText("drop-hint", `Drop to upload into /${prefix()}`);
    if (event.type !== "drop") return;
    if (isUsable) start(droppedItems(event.dataTransfer));
    else explainRefusedDrop();
  };
  for (const type of ["dragover", "dragleave", "drop"] as const) document.addEventListener(type, onDrag);
  window.addEventListener("beforeunload", (event) => {
    if (TransferRow.active > 0) event.preventDefault();
  });
  void removeOldDownloads();
}
