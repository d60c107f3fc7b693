/** Typing has ended after this long without a key. */
const TYPING_TIMEOUT_MS = 1000;
/** A shortcut waits this long for another key, which would make it the start of a word. */
const SHORTCUT_DELAY_MS = 500;

/** Distinguishes a shortcut, which is pressed alone, from the same letter in text meant for the remote machine. */
export class TypingDetector {
  private typedAt = Number.NEGATIVE_INFINITY;
  /** The pending shortcut, with an entry per press. */
  private pending: string[] = [];
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly onShortcut: (shortcut: string) => void) {}

  get isTyping(): boolean {
    return performance.now() - this.typedAt < TYPING_TIMEOUT_MS;
  }

  shortcut(key: string): void {
    if (this.isTyping || this.pending.some((earlier) => earlier !== key)) {
      this.text();
      return;
    }
    clearTimeout(this.timer);
    this.pending.push(key);
    this.timer = setTimeout(() => {
      for (const each of this.pending.splice(0)) this.onShortcut(each);
    }, SHORTCUT_DELAY_MS);
  }

  text(): void {
    this.pending = [];
    this.typedAt = performance.now();
  }

  /** A key such as Enter or Tab continues typing, but does not start it. */
  editingKey(): void {
    if (this.isTyping || this.pending.length > 0) this.text();
  }

  /** Escape and a click end typing. */
  reset(): void {
    this.pending = [];
    this.typedAt = Number.NEGATIVE_INFINITY;
  }
}
