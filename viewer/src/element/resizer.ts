import { hasChannel, type Size, type ViewState } from "../state.ts";
import { encodeResize, RESIZE } from "../wire/builtin.ts";
import type { ChannelHub } from "./channel-hub.ts";

/** While a window is being dragged larger, each new size costs a whole picture. */
const MIN_INTERVAL_MS = 150;

/** Asks the node for the view's size and pixel ratio, while this viewer has control. */
export class Resizer {
  private isActive = false;
  /** In device pixels. */
  private viewport: Size = { width: 0, height: 0 };
  private requested = "";
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly hub: ChannelHub) {}

  update(state: ViewState, isWanted: boolean): void {
    this.isActive = isWanted && state.control.isMine && state.control.allowed.resize && hasChannel(state, RESIZE);
    if (!this.isActive) this.requested = "";
    this.request();
  }

  setViewport(viewport: Size): void {
    this.viewport = viewport;
    this.request();
  }

  private request(): void {
    const { width, height } = this.viewport;
    const scale = Math.round(devicePixelRatio * 100);
    const wanted = [width, height, scale].join();
    if (!this.isActive || width * height === 0 || wanted === this.requested || this.timer !== undefined) return;
    this.requested = wanted;
    this.hub.send(RESIZE, encodeResize(this.viewport, scale));
    this.timer = setTimeout(() => {
      this.timer = undefined;
      this.request();
    }, MIN_INTERVAL_MS);
  }
}
