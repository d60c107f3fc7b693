import type { SoundStatus } from "../state.ts";
import { byId } from "./dom.ts";
import { loadSetting, saveSetting } from "./storage.ts";

/** The live element, or the player's. */
interface Audible extends HTMLElement {
  volume: number;
  readonly soundStatus: SoundStatus;
}

const LABELS: Record<SoundStatus, string> = {
  absent: "Sound",
  off: "Unmute",
  blocked: "Turn on the sound",
  playing: "Mute",
  unsupported: "No sound: it needs https, and a current browser",
};

/** The mute button and the volume slider. */
export function setUpSound(view: Audible): void {
  const button = byId("mute");
  const slider = byId("volume") as HTMLInputElement;

  function render(): void {
    const status = view.soundStatus;
    byId("sound").hidden = status === "absent";
    button.dataset.status = status;
    button.ariaLabel = LABELS[status];
    button.title = LABELS[status];
    button.ariaDisabled = String(status === "unsupported");
    slider.disabled = status === "unsupported";
  }

  function setMuted(isMuted: boolean): void {
    view.toggleAttribute("sound", !isMuted);
    saveSetting("muted", String(isMuted));
  }

  function applyVolume(): void {
    // Loudness is heard roughly as the square root of the amplitude.
    view.volume = (slider.valueAsNumber / Number(slider.max)) ** 2;
  }

  // While the browser blocks the sound, any click starts it.
  button.addEventListener("click", () => setMuted(view.soundStatus === "playing"));
  slider.addEventListener("input", () => {
    applyVolume();
    saveSetting("volume", slider.value);
    setMuted(false);
  });
  view.addEventListener("soundchange", render);
  slider.value = loadSetting("volume") ?? slider.value;
  applyVolume();
  // Without the bar, a sound could not be muted.
  view.toggleAttribute("sound", loadSetting("muted") !== "true" && document.documentElement.dataset.ui !== "none");
  render();
}
