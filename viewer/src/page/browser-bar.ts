import type { FramewireView } from "../element/view.ts";
import { BROWSER, type BrowserAction, type BrowserState, encodeBrowse, OPERATE, parseBrowser } from "../wire/agent.ts";
import { byId, setOptions, setText } from "./dom.ts";
import { focusRemote } from "./focus.ts";
import { follow } from "./follow.ts";
import { escapeHidden } from "./format.ts";

const BUTTONS = ["back", "forward", "reload", "new", "close"] as const;

/** The address, the tabs and the history of a browser source, and the dialogs that its picture does not show. */
export function setUpBrowserBar(view: FramewireView): void {
  const address = byId("address") as HTMLInputElement;
  const menu = byId("browser-tabs") as HTMLSelectElement;
  const answer = byId("page-dialog-answer") as HTMLInputElement;
  let state: BrowserState | null = null;
  /** What the user is typing must not be replaced. */
  let isEdited = false;

  const browse = (action: BrowserAction, text = "", tab = 0) => view.send(OPERATE, encodeBrowse(action, tab, text));

  function render(): void {
    const { isMine } = view.state.control;
    const active = state?.tabs.find((tab) => tab.isActive);
    byId("browser-bar").hidden = state === null;
    byId("browser-bar").ariaBusy = String(Boolean(active?.isLoading));
    for (const name of BUTTONS) (byId(`browser-${name}`) as HTMLButtonElement).disabled = !isMine;
    menu.disabled = !isMine;
    address.readOnly = !isMine;
    address.title = isMine ? "" : "Take control to open an address";
    const url = active?.url === "about:blank" ? "" : (active?.url ?? "");
    isEdited &&= isMine;
    if (!isEdited && address.value !== url) address.value = url;
    const tabs = state?.tabs ?? [];
    const label = (title: string, index: number) => (tabs.length > 1 ? `${index + 1}/${tabs.length} ${title}` : title);
    setOptions(
      menu,
      tabs.map(
        ({ id, title, url, isActive }, index) => new Option(label(title || url, index), String(id), false, isActive),
      ),
    );

    const dialog = state?.dialog?.isVisible ? null : state?.dialog;
    byId("page-dialog").hidden = !dialog;
    setText("page-dialog-text", dialog ? `The page says: ${escapeHidden(dialog.message) || "Leave this page?"}` : "");
    answer.hidden = !isMine || dialog?.kind !== "prompt";
    if (answer.hidden) answer.value = "";
    for (const id of ["page-dialog-accept", "page-dialog-dismiss"]) byId(id).hidden = !isMine;
  }

  function endEditing(): void {
    isEdited = false;
    render();
  }

  follow(view, BROWSER, (data) => {
    state = data && parseBrowser(data);
    render();
  });
  view.addEventListener("statechange", render);
  for (const name of BUTTONS) byId(`browser-${name}`).addEventListener("click", () => browse(name));
  byId("browser-new").addEventListener("click", () => address.focus());
  menu.addEventListener("change", () => {
    browse("switch", "", Number(menu.value));
    focusRemote(view);
  });
  address.addEventListener("focus", () => address.select());
  address.addEventListener("input", () => (isEdited = true));
  address.addEventListener("blur", endEditing);
  address.addEventListener("keydown", ({ key, isComposing }) => {
    if (isComposing || address.readOnly || !["Enter", "Escape"].includes(key)) return;
    if (key === "Enter") browse("navigate", address.value);
    // After this event, or the page would get the key's character.
    setTimeout(() => focusRemote(view));
  });
  answer.addEventListener("keydown", ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) browse("accept", answer.value);
  });
  byId("page-dialog-accept").addEventListener("click", () => browse("accept", answer.value));
  byId("page-dialog-dismiss").addEventListener("click", () => browse("dismiss"));
}
