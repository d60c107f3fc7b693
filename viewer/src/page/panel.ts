import type { FramewireView } from "../element/view.ts";
import type { Stats } from "../state.ts";
import { byId, setText } from "./dom.ts";
import { formatBandwidth, formatDuration, formatFrameRate, UNKNOWN } from "./format.ts";

const REFRESH_INTERVAL_MS = 1000;

/** The details panel. Statistics are polled only while the panel is visible. */
export function setUpPanel(view: FramewireView): void {
  const panel = byId("panel");
  const toggle = byId("details");
  let timer: ReturnType<typeof setInterval> | undefined;

  const refresh = () => view.stats().then(showStats, () => showStats(null));

  function schedule(): void {
    const wanted = !panel.hidden && !document.hidden && view.state.phase === "live";
    if (wanted && timer === undefined) {
      timer = setInterval(refresh, REFRESH_INTERVAL_MS);
      void refresh();
    } else if (!wanted) {
      clearInterval(timer);
      timer = undefined;
      showStats(null);
    }
  }

  function setOpen(open: boolean): void {
    panel.hidden = !open;
    toggle.setAttribute("aria-expanded", String(open));
    schedule();
  }

  toggle.addEventListener("click", () => setOpen(Boolean(panel.hidden)));
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") setOpen(false);
  });
  document.addEventListener("visibilitychange", schedule);
  window.addEventListener("hashchange", () => setOpen(false));
  view.addEventListener("statechange", () => {
    const { transport, fallback, encoder, preset, presetReason, source, monitor } = view.state;
    setText("stat-transport", transport ?? UNKNOWN);
    setText("stat-fallback", fallback ? `Because ${fallback}.` : "");
    setText("stat-encoder", encoder === "" ? "None (still pictures)" : (encoder ?? UNKNOWN));
    setText("stat-preset", preset || UNKNOWN);
    setText("stat-reason", presetReason?.message ?? "");
    setText("stat-source", source || UNKNOWN);
    setText("stat-monitor", monitor ? `${monitor.name}, ${monitor.width} × ${monitor.height}` : UNKNOWN);
    schedule();
  });
}

function showStats(stats: Stats | null): void {
  setText("stat-fps", stats ? formatFrameRate(stats.framesPerSecond) : UNKNOWN);
  setText("stat-bandwidth", stats ? formatBandwidth(stats.bytesPerSecond) : UNKNOWN);
  // On a still screen, the last latency is that of an old frame.
  setText("stat-delay", formatDuration(stats?.framesPerSecond ? stats.delayMs : null));
  setText("stat-round-trip", formatDuration(stats?.roundTripMs ?? null));
  setText("stat-viewers", String(stats?.viewers ?? UNKNOWN));
}
