/** The playback buttons. */

import { byId } from "../page/dom.ts";
import { loadSetting, saveSetting } from "../page/storage.ts";
import type { RecordingElement } from "./element.ts";

export function setUpControls(player: RecordingElement): void {
  const play = byId("play");
  const skip = byId("skip");
  const fullscreen = byId("fullscreen");
  const speed = byId("speed") as HTMLSelectElement;

  play.addEventListener("click", () => {
    const isPlaying = !player.settings.isPlaying;
    if (isPlaying && player.position >= player.duration) player.seek(0);
    player.updateSettings({ isPlaying });
  });
  speed.addEventListener("change", () => player.updateSettings({ speed: Number(speed.value) }));
  skip.addEventListener("click", () => {
    saveSetting("skip", String(!player.settings.skipsIdle));
    player.updateSettings({ skipsIdle: !player.settings.skipsIdle });
  });
  fullscreen.hidden = !document.fullscreenEnabled;
  fullscreen.addEventListener("click", () => {
    if (document.fullscreenElement) void document.exitFullscreen();
    else void document.documentElement.requestFullscreen();
  });
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) player.updateSettings({ isPlaying: false });
  });

  player.addEventListener("statechange", () => {
    const { isPlaying, skipsIdle } = player.settings;
    play.ariaLabel = isPlaying ? "Pause" : "Play";
    play.title = `${play.ariaLabel} (Space)`;
    play.classList.toggle("playing", isPlaying);
    skip.ariaPressed = String(skipsIdle);
    byId("transport").hidden = player.duration === 0;
  });
  player.updateSettings({ speed: Number(speed.value), skipsIdle: loadSetting("skip") === "true" });
}
