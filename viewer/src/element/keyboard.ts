import type { Clipboard } from "../clipboard/clipboard.ts";
import { pastedEntry } from "../clipboard/entry.ts";
import { type Input, Modifier } from "../control.ts";
import type { EscapeGuard } from "./escape.ts";
import { isCharacter, isChord, keyInputs, revisionInputs, tap } from "./keys.ts";

/** A phone's keyboard reports no Backspace in an empty field. */
const PLACEHOLDER = " ";
/** The `keyCode` of a key that an input method has consumed. */
const IME_KEY_CODE = 229;
const withControl = (key: string): Input[] => [
  { type: "modifiers", held: Modifier.control },
  ...tap(key),
  { type: "modifiers", held: 0 },
];
const EDITS: Readonly<Record<string, Input[]>> = {
  deleteContentBackward: tap("Backspace"),
  deleteContentForward: tap("Delete"),
  deleteWordBackward: withControl("Backspace"),
  deleteWordForward: withControl("Delete"),
  insertLineBreak: tap("Enter"),
};
/** Android's keyboards compose every word, so waiting for the commit would show nothing until the space. */
const SENDS_WHILE_COMPOSING = /\bAndroid\b/.test(globalThis.navigator?.userAgent ?? "");

/** Forwards a text field's key events and its composed or pasted text, each exactly once. */
export class Keyboard {
  /** The next character is composed locally, and arrives as text. */
  private followsDeadKey = false;
  /** The paste chord, held back until the browser has had a chance to fire `paste`. */
  private pendingPasteChord: Input[] = [];
  /** What the desktop already has of the text that is being composed. */
  private composed = "";
  /** The desktop's caret may have moved since that was typed, so the rest of the composition is ignored. */
  private isCompositionAbandoned = false;

  constructor(
    private readonly field: HTMLTextAreaElement,
    private readonly guard: EscapeGuard,
    private readonly clipboard: Clipboard,
    private readonly send: (inputs: Input[]) => void,
    signal: AbortSignal,
  ) {
    Object.assign(field, { autocapitalize: "off", autocomplete: "off", autocorrect: false, spellcheck: false });
    this.clear();
    clipboard.onLocalCopy();
    field.addEventListener("keydown", (event) => this.keyDown(event), { signal });
    field.addEventListener("keyup", (event) => send(keyInputs(event, false)), { signal });
    field.addEventListener("beforeinput", (event) => this.edit(event), { signal });
    if (SENDS_WHILE_COMPOSING) {
      field.addEventListener("compositionupdate", (event) => this.revise(event.data), { signal });
      field.addEventListener("compositionstart", () => (this.isCompositionAbandoned = false), { signal });
      field.addEventListener("blur", () => this.abandonComposition(), { signal });
      window.addEventListener("pointerdown", () => this.abandonComposition(), { signal, capture: true });
    } else {
      field.addEventListener("compositionstart", () => field.classList.add("composing"), { signal });
    }
    field.addEventListener("compositionend", (event) => this.commit(event.data), { signal });
    field.addEventListener("paste", (event) => this.paste(event), { signal });
    for (const type of ["focus", "copy", "cut"])
      window.addEventListener(type, () => this.clipboard.onLocalCopy(), { signal });
  }

  private clear(): void {
    this.field.value = PLACEHOLDER;
    this.field.classList.remove("composing");
  }

  private keyDown(event: KeyboardEvent): void {
    event.stopPropagation();
    if (event.isComposing || event.keyCode === IME_KEY_CODE) return;
    const isIntercepted = this.guard.intercept(event);
    if (isIntercepted) return;
    if (["Dead", "Compose", "Unidentified", "Process"].includes(event.key)) {
      this.followsDeadKey ||= event.key === "Dead" || event.key === "Compose";
      return;
    }
    if (this.followsDeadKey && isCharacter(event.key) && !event.metaKey && (!event.ctrlKey || event.altKey)) return;
    if (!["Shift", "AltGraph", "Control", "Alt"].includes(event.key)) this.followsDeadKey = false;
    const isPaste = isChord(event, "v") || (event.shiftKey && event.key === "Insert");
    if (isPaste && this.clipboard.mayPaste) {
      this.pendingPasteChord = [...keyInputs(event, true), ...keyInputs(event, false)];
      setTimeout(() => this.finishPaste(null));
      return;
    }
    event.preventDefault();
    const beforeRemoteCopy = isChord(event, "cx") || (event.ctrlKey && event.key === "Insert");
    this.send([...(beforeRemoteCopy ? this.clipboard.beforeRemoteCopy() : []), ...keyInputs(event, true)]);
  }

  private paste(event: ClipboardEvent): void {
    event.preventDefault();
    this.finishPaste(event.clipboardData);
  }

  private finishPaste(data: DataTransfer | null): void {
    const text = data?.getData("text/plain") ?? "";
    this.send(this.clipboard.paste(text, pastedEntry(data), this.pendingPasteChord.splice(0)));
  }

  private edit(event: InputEvent): void {
    // Safari repeats the text of `compositionend` here.
    if (event.isComposing || event.inputType.includes("Composition")) return;
    event.preventDefault();
    if (Object.hasOwn(EDITS, event.inputType)) this.send(EDITS[event.inputType]);
    else {
      this.isCompositionAbandoned = false;
      this.commit(event.data ?? "");
    }
  }

  private commit(text: string): void {
    this.followsDeadKey = false;
    this.clear();
    this.revise(text);
    this.composed = "";
  }

  private abandonComposition(): void {
    if (!this.composed) return;
    this.isCompositionAbandoned = true;
    this.composed = "";
    this.clear();
  }

  private revise(text: string): void {
    if (this.isCompositionAbandoned) return;
    this.guard.flush();
    this.send(revisionInputs(this.composed, text));
    this.composed = text;
  }
}
