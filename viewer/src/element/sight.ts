/** Scrolling away and back is not worth a new connection. */
const AWAKE_MS = 10_000;
const MARGIN = "100px";

/** Whether an element is on screen, and whether it has been lately. */
export class Sight {
  isOnScreen = false;
  isRecent = false;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly changed: () => void) {}

  /** Until `signal` aborts. */
  observe(element: Element, signal: AbortSignal): void {
    const observer = new IntersectionObserver((entries) => this.see(entries[entries.length - 1].isIntersecting), {
      rootMargin: MARGIN,
      scrollMargin: MARGIN,
    });
    observer.observe(element);
    signal.addEventListener("abort", () => {
      observer.disconnect();
      clearTimeout(this.timer);
      this.isOnScreen = this.isRecent = false;
    });
  }

  /** Counts this moment as one at which it was looked at. */
  touch(): void {
    clearTimeout(this.timer);
    this.isRecent = true;
    if (!this.isOnScreen) {
      this.timer = setTimeout(() => {
        this.isRecent = false;
        this.changed();
      }, AWAKE_MS);
    }
    this.changed();
  }

  private see(isOnScreen: boolean): void {
    if (isOnScreen === this.isOnScreen) return;
    this.isOnScreen = isOnScreen;
    this.touch();
  }
}
