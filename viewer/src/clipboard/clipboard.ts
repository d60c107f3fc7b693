import type { Input } from "../control.ts";
import type { ChannelHub } from "../element/channel-hub.ts";
import { hasChannel, type Problem, type ViewState } from "../state.ts";
import { CLIPBOARD } from "../wire/builtin.ts";
import { ClipboardArbiter } from "./arbiter.ts";
import type { ClipboardEntry } from "./entry.ts";
import { ClipboardExchange } from "./exchange.ts";
import { CopyOffer } from "./offer.ts";

/** After a chord that may copy, the node's report of the copy can be under way for this long. */
const COPY_REPORT_MS = 1000;
/** Longer text does not fit into an input message. */
const MAX_INPUT_PASTE_BYTES = 64 << 10;

/** Browsers change line breaks and HTML on the way through a clipboard, and keep the rest. */
const fingerprint = (text: string, entry: ClipboardEntry) =>
  text ? `text ${text.replaceAll("\r\n", "\n")}` : `other ${[...entry.values()].map(({ size }) => size)}`;

/** Pastes into the desktop and, where the node allows it, brings its copies to this machine. */
export class Clipboard {
  readonly offer = new CopyOffer((entry) => this.onWritten(entry));
  /** Decides without the clipboard channel. */
  private readonly arbiter = new ClipboardArbiter();
  private exchange: ClipboardExchange | null = null;
  /** The desktop has copied since the last paste from here. */
  private hasDesktopCopied = false;
  /** What this machine's clipboard last was seen to hold. A page can read it only during a paste. */
  private local: string | null = null;
  /** Resolves once a copy on the desktop has been reported, or would have been. */
  private copyReport = Promise.resolve();
  private onCopyReported: () => void = () => undefined;
  /** What follows a paste, and must not overtake it. Null while no paste is under way. */
  private held: (() => void)[] | null = null;

  constructor(
    private readonly hub: ChannelHub,
    private readonly deliver: (inputs: readonly Input[]) => void,
    private readonly refuse: (reason: Problem) => void,
  ) {}

  get mayPaste(): boolean {
    return this.arbiter.mayPaste;
  }

  update(state: ViewState): void {
    this.arbiter.update(state);
    const isShared = state.control.isMine && state.control.allowed.clipboard && hasChannel(state, CLIPBOARD);
    if (isShared === (this.exchange !== null)) return;
    this.hub.listen(CLIPBOARD, isShared ? (data) => this.exchange?.receive(data) : null);
    this.exchange = isShared ? this.startExchange() : null;
    this.held = null;
    this.hasDesktopCopied = false;
  }

  abandonPaste(): void {
    this.exchange?.abandonPaste();
  }

  /** Sends input in order with pastes. */
  send(inputs: readonly Input[]): void {
    if (this.held) this.held.push(() => this.send(inputs));
    else this.deliver(inputs);
  }

  /** Call when the user may have copied on this machine. */
  onLocalCopy(): void {
    this.arbiter.onLocalCopy();
    // Otherwise the next paste shows whether they did.
    if (this.local === null) this.hasDesktopCopied = false;
  }

  /** Returns the input to send before an action that may copy on the desktop. */
  beforeRemoteCopy(): Input[] {
    if (!this.exchange) return this.arbiter.beforeRemoteCopy();
    this.copyReport = new Promise((resolve) => {
      this.onCopyReported = resolve;
      setTimeout(resolve, COPY_REPORT_MS);
    });
    return [];
  }

  /**
   * `entry` and its `text` are this machine's clipboard, and `chord` makes the desktop paste its own. Returns any input
   * to send.
   */
  paste(text: string, entry: ClipboardEntry, chord: Input[]): Input[] {
    if (!this.exchange) return this.arbiter.paste(text, chord);
    if (entry.size === 0) return chord;
    void this.pasteNewest(text, entry, chord);
    return [];
  }

  private async pasteNewest(text: string, entry: ClipboardEntry, chord: Input[]): Promise<void> {
    if (this.held) {
      this.held.push(() => void this.pasteNewest(text, entry, chord));
      return;
    }
    const { exchange } = this;
    const held: (() => void)[] = [];
    this.held = held;
    const isLocalNew = this.local !== null && this.local !== fingerprint(text, entry);
    // A copy that is reported from here on is later than any on this machine.
    if (isLocalNew || chord.length === 0) this.hasDesktopCopied = false;
    this.local = fingerprint(text, entry);
    await this.copyReport;
    if (exchange !== this.exchange) return;
    const plain = entry.size === 1 ? entry.get("text/plain") : undefined;
    if (this.hasDesktopCopied && chord.length > 0) this.deliver(chord);
    else if (plain && plain.size <= MAX_INPUT_PASTE_BYTES) this.deliver([{ type: "paste", text }]);
    else {
      const failure = await exchange?.paste(entry);
      if (exchange !== this.exchange) return;
      if (failure) this.refuse(failure);
    }
    this.held = null;
    for (const action of held) action();
  }

  private startExchange(): ClipboardExchange {
    return new ClipboardExchange({
      send: (payload) => this.hub.send(CLIPBOARD, payload),
      changed: () => {
        this.hasDesktopCopied = true;
        this.offer.hide();
        this.onCopyReported();
      },
      copied: (entry) => this.offer.offer(entry),
      withheld: this.refuse,
    });
  }

  private async onWritten(entry: ClipboardEntry): Promise<void> {
    const text = (await entry.get("text/plain")?.text()) ?? "";
    // A browser encodes an image anew, so it is taken for a new copy and sent back, which pastes the same.
    this.local = text ? fingerprint(text, entry) : "";
  }
}
