const DOUBLE_MS = 400;

/** Keeps each Escape back for a moment, so that neither of the two that give control back reaches the other machine. */
export class EscapeGuard {
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly single: () => void,
    private readonly double: () => void,
  ) {}

  /** Returns whether the event was its to take. Any other key sends a waiting Escape on first. */
  takes(event: KeyboardEvent): boolean {
    const isBare = !event.shiftKey && !event.ctrlKey && !event.altKey && !event.metaKey;
    if (event.key !== "Escape" || !isBare || event.isComposing) {
      this.flush();
      return false;
    }
    event.preventDefault();
    if (event.repeat) return true;
    if (this.cancel()) this.double();
    else this.timer = setTimeout(() => this.flush(), DOUBLE_MS);
    return true;
  }

  flush(): void {
    if (this.cancel()) this.single();
  }

  /** Returns whether one was waiting. */
  cancel(): boolean {
    const { timer } = this;
    clearTimeout(timer);
    this.timer = undefined;
    return timer !== undefined;
  }
}
