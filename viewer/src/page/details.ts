import type { FramewireView } from "../element/view.ts";
import { INITIAL_STATE, type Stats } from "../state.ts";
import { byId, setText } from "./dom.ts";
import { formatBandwidth, formatDuration, formatFrameRate, UNKNOWN } from "./format.ts";
import { setUpPanel } from "./panel.ts";

const REFRESH_INTERVAL_MS = 1000;

/** The details panel. Statistics are polled only while the panel is visible. */
export function setUpDetails(view: FramewireView): void {
  const panel = byId("panel");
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

  setUpPanel("details", schedule);
  document.addEventListener("visibilitychange", schedule);
  view.addEventListener("statechange", () => {
    const { phase, transport, fallback, source, monitor } = view.state;
    const { encoder, preset, presetReason } = phase === "live" ? view.state : INITIAL_STATE;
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
  setText("stat-viewer-names", stats?.viewerNames.join("\n") ?? "");
}
