import { type ClipboardEntry, writeClipboard } from "./entry.ts";

/** Offers a copy that the browser would not write without a gesture. A click on it writes the copy. */
export class CopyOffer {
  readonly element = Object.assign(document.createElement("div"), { id: "copy-offer", role: "status", hidden: true });
  private readonly text = this.element.appendChild(document.createElement("span"));
  private entry: ClipboardEntry | null = null;

  /** Called when the offer closes while it has the keyboard focus. */
  onFocusLost: () => void = () => undefined;

  constructor(private readonly onWritten: (entry: ClipboardEntry) => void) {
    this.addButton("Copy here", () => this.write());
    this.addButton("Dismiss", () => this.hide());
    // The keyboard stays with the desktop.
    this.element.addEventListener("mousedown", (event) => event.preventDefault());
  }

  /** Writes the entry to this machine's clipboard, or else shows the offer. */
  offer(entry: ClipboardEntry): void {
    this.entry = entry;
    this.write();
  }

  hide(): void {
    this.entry = null;
    if (this.element.matches(":focus-within")) this.onFocusLost();
    this.element.hidden = true;
  }

  private write(): void {
    const { entry } = this;
    if (!entry) return;
    const written = () => {
      this.onWritten(entry);
      if (this.entry === entry) this.hide();
    };
    const refused = () => {
      if (this.entry !== entry) return;
      const needsHttps = !isSecureContext && entry.size === 1 && entry.has("image/png");
      this.text.textContent = needsHttps
        ? "An image was copied on the desktop. It can be copied here only over https."
        : "Copied on the desktop. The browser needs a click to copy it here.";
      this.element.hidden = false;
    };
    writeClipboard(entry).then(written, refused);
  }

  private addButton(textContent: string, onClick: () => void): void {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent });
    this.element.appendChild(button).addEventListener("click", onClick);
  }
}
