import type { Input } from "../control.ts";
import type { ViewState } from "../state.ts";

/**
 * Decides whose clipboard a paste takes: whichever was copied to last. Ctrl-C copies in an editor and interrupts in a
 * terminal, so only the node can tell whether it copied.
 */
export class ClipboardChoice {
  mayPaste = false;
  private detectsCopies = false;
  /** Since the user last copied here, or was in another window. */
  private mayHaveCopiedThere = false;
  private lastText: string | null = null;

  follow({ control, detectsCopies }: Pick<ViewState, "control" | "detectsCopies">): void {
    this.mayPaste = control.allowed.paste;
    this.detectsCopies = detectsCopies;
  }

  mayHaveCopiedHere(): void {
    this.mayHaveCopiedThere = false;
  }

  /** What to send ahead of something that may copy on the other machine. */
  mayCopy(): Input[] {
    this.mayHaveCopiedThere = true;
    return this.mayPaste && this.detectsCopies ? [{ type: "mark-clipboard" }] : [];
  }

  /** `text` is this machine's, and `chord` has the other machine paste its own. */
  paste(text: string, chord: Input[]): Input[] {
    if (!text) return chord;
    if (chord.length === 0 || (this.lastText !== null && this.lastText !== text)) this.mayHaveCopiedHere();
    this.lastText = text;
    if (!this.mayHaveCopiedThere) return [{ type: "paste", text }];
    return this.detectsCopies ? [{ type: "paste-unless-copied", text }, ...chord] : chord;
  }
}
