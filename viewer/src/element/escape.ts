const DOUBLE_PRESS_MS = 400;

/** Delays each Escape briefly, so that the double press that releases control never reaches the remote machine. */
export class EscapeGuard {
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly onSingle: () => void,
    private readonly onDouble: () => void,
  ) {}

  /** Returns whether the event was consumed. Any other key first flushes a pending Escape. */
  intercept(event: KeyboardEvent): boolean {
    const isBare = !event.shiftKey && !event.ctrlKey && !event.altKey && !event.metaKey;
    if (event.key !== "Escape" || !isBare || event.isComposing) {
      this.flush();
      return false;
    }
    event.preventDefault();
    if (event.repeat) return true;
    if (this.isPending) {
      this.cancel();
      this.onDouble();
    } else {
      this.timer = setTimeout(() => this.flush(), DOUBLE_PRESS_MS);
    }
    return true;
  }

  flush(): void {
    if (!this.isPending) return;
    this.cancel();
    this.onSingle();
  }

  cancel(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private get isPending(): boolean {
    return this.timer !== undefined;
  }
}
