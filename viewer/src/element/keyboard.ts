import type { Input } from "../control.ts";
import { ClipboardChoice } from "./clipboard.ts";
import type { EscapeGuard } from "./escape.ts";
import { isCharacter, isChord, keyInputs, tap, textInputs } from "./keys.ts";

/** A phone's keyboard says nothing of Backspace in an empty field. */
const FILLER = " ";
/** A key that an input method has taken. */
const COMPOSING = 229;
const EDITS: Readonly<Record<string, string>> = {
  deleteContentBackward: "Backspace",
  deleteContentForward: "Delete",
  insertLineBreak: "Enter",
};

/** Sends on the keys of a text field, and the text that is composed or pasted in it, each once. */
export class Keyboard {
  readonly clipboard = new ClipboardChoice();
  /** The next character is composed here, and comes as text. */
  private followsDeadKey = false;
  /** The chord that pastes, while the browser may yet say what. */
  private pasting: Input[] = [];

  constructor(
    private readonly field: HTMLTextAreaElement,
    private readonly guard: EscapeGuard,
    private readonly send: (inputs: Input[]) => void,
    signal: AbortSignal,
  ) {
    Object.assign(field, { autocapitalize: "off", autocomplete: "off", autocorrect: false, spellcheck: false });
    this.clear();
    field.addEventListener("keydown", (event) => this.keyDown(event), { signal });
    field.addEventListener("keyup", (event) => send(keyInputs(event, false)), { signal });
    field.addEventListener("beforeinput", (event) => this.edit(event), { signal });
    field.addEventListener("compositionstart", () => field.classList.add("composing"), { signal });
    field.addEventListener("compositionend", (event) => this.commit(event.data), { signal });
    field.addEventListener("paste", (event) => this.paste(event), { signal });
    for (const type of ["focus", "copy", "cut"])
      window.addEventListener(type, () => this.clipboard.mayHaveCopiedHere(), { signal });
  }

  private clear(): void {
    this.field.value = FILLER;
    this.field.classList.remove("composing");
  }

  private keyDown(event: KeyboardEvent): void {
    event.stopPropagation();
    if (event.isComposing || event.keyCode === COMPOSING || this.guard.takes(event)) return;
    if (["Dead", "Compose", "Unidentified", "Process"].includes(event.key)) {
      this.followsDeadKey ||= event.key === "Dead" || event.key === "Compose";
      return;
    }
    if (this.followsDeadKey && isCharacter(event.key) && !event.metaKey && (!event.ctrlKey || event.altKey)) return;
    if (!["Shift", "AltGraph", "Control", "Alt"].includes(event.key)) this.followsDeadKey = false;
    const isPaste = isChord(event, "v") || (event.shiftKey && event.key === "Insert");
    if (isPaste && this.clipboard.mayPaste) {
      this.pasting = [...keyInputs(event, true), ...keyInputs(event, false)];
      setTimeout(() => this.finishPaste(""));
      return;
    }
    event.preventDefault();
    const mayCopy = isChord(event, "cx") || (event.ctrlKey && event.key === "Insert");
    this.send([...(mayCopy ? this.clipboard.mayCopy() : []), ...keyInputs(event, true)]);
  }

  private paste(event: ClipboardEvent): void {
    event.preventDefault();
    this.finishPaste(event.clipboardData?.getData("text/plain") ?? "");
  }

  private finishPaste(text: string): void {
    this.send(this.clipboard.paste(text, this.pasting.splice(0)));
  }

  private edit(event: InputEvent): void {
    // Safari repeats what a composition's end says.
    if (event.isComposing || event.inputType.includes("Composition")) return;
    event.preventDefault();
    if (Object.hasOwn(EDITS, event.inputType)) this.send(tap(EDITS[event.inputType]));
    else this.commit(event.data ?? "");
  }

  private commit(text: string): void {
    this.followsDeadKey = false;
    this.clear();
    this.guard.flush();
    this.send(textInputs(text));
  }
}
