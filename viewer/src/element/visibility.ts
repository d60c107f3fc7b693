/** Briefly scrolling away should not cost a new connection. */
const GRACE_PERIOD_MS = 10_000;
const MARGIN = "100px";

/** Tracks whether an element is on screen, and whether it was recently. */
export class VisibilityTracker {
  isOnScreen = false;
  wasRecentlyVisible = false;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly onChange: () => void) {}

  /** Observes until `signal` aborts. */
  observe(element: Element, signal: AbortSignal): void {
    const observer = new IntersectionObserver(
      (entries) => this.setOnScreen(entries[entries.length - 1].isIntersecting),
      {
        rootMargin: MARGIN,
        scrollMargin: MARGIN,
      },
    );
    observer.observe(element);
    signal.addEventListener("abort", () => {
      observer.disconnect();
      clearTimeout(this.timer);
      this.isOnScreen = false;
      this.wasRecentlyVisible = false;
    });
  }

  /** Restarts the grace period. */
  markActive(): void {
    clearTimeout(this.timer);
    this.wasRecentlyVisible = true;
    if (!this.isOnScreen) {
      this.timer = setTimeout(() => {
        this.wasRecentlyVisible = false;
        this.onChange();
      }, GRACE_PERIOD_MS);
    }
    this.onChange();
  }

  private setOnScreen(isOnScreen: boolean): void {
    if (isOnScreen === this.isOnScreen) return;
    this.isOnScreen = isOnScreen;
    this.markActive();
  }
}
