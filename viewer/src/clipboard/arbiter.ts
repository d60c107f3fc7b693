import type { Input } from "../control.ts";
import type { ViewState } from "../state.ts";

/**
 * Decides whether a paste uses the local or the remote clipboard: whichever was copied to last. Ctrl-C copies in an
 * editor and interrupts in a terminal, so only the node can tell whether a copy happened.
 */
export class ClipboardArbiter {
  mayPaste = false;
  private detectsCopies = false;
  /** Cleared when the user copies locally or returns from another window. */
  private mayHaveCopiedRemotely = false;
  private lastText: string | null = null;

  update({ control, detectsCopies }: Pick<ViewState, "control" | "detectsCopies">): void {
    this.mayPaste = control.allowed.paste;
    this.detectsCopies = detectsCopies;
  }

  onLocalCopy(): void {
    this.mayHaveCopiedRemotely = false;
  }

  /** Returns the input to send before an action that may copy on the remote machine. */
  beforeRemoteCopy(): Input[] {
    this.mayHaveCopiedRemotely = true;
    return this.mayPaste && this.detectsCopies ? [{ type: "mark-clipboard" }] : [];
  }

  /** `text` is the local clipboard. `chord` makes the remote machine paste its own clipboard. */
  paste(text: string, chord: Input[]): Input[] {
    if (!text) return chord;
    if (chord.length === 0 || (this.lastText !== null && this.lastText !== text)) this.onLocalCopy();
    this.lastText = text;
    if (!this.mayHaveCopiedRemotely) return [{ type: "paste", text }];
    return this.detectsCopies ? [{ type: "paste-unless-copied", text }, ...chord] : chord;
  }
}
