/** After so long without a key, text has ended. */
const PAUSE_MS = 1000;
/** A shortcut waits so long for a key that would make it the start of a word. */
const SHORTCUT_DELAY_MS = 500;

/** Tells a shortcut from the same letter in text that was meant for the other machine: a shortcut stands alone. */
export class TypingDetector {
  private typedAt = Number.NEGATIVE_INFINITY;
  /** One shortcut, once for each time that it was pressed. */
  private pending: string[] = [];
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly act: (shortcut: string) => void) {}

  get isTyping(): boolean {
    return performance.now() - this.typedAt < PAUSE_MS;
  }

  shortcut(key: string): void {
    if (this.isTyping || this.pending.some((earlier) => earlier !== key)) {
      this.text();
      return;
    }
    clearTimeout(this.timer);
    this.pending.push(key);
    this.timer = setTimeout(() => {
      for (const each of this.pending.splice(0)) this.act(each);
    }, SHORTCUT_DELAY_MS);
  }

  text(): void {
    this.pending = [];
    this.typedAt = performance.now();
  }

  /** A key such as Enter or Tab goes on with text, and starts none. */
  editingKey(): void {
    if (this.isTyping || this.pending.length > 0) this.text();
  }

  /** Escape and a click end text. */
  reset(): void {
    this.pending = [];
    this.typedAt = Number.NEGATIVE_INFINITY;
  }
}
