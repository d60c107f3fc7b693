import type { FramewireView } from "../element/view.ts";
import type { Problem } from "../state.ts";
import { byId, setText } from "./dom.ts";

const DISPLAY_MS = 12_000;

export type ShowToast = (text: Pick<Problem, "message" | "hint">) => void;

/** Shows quality changes and refusals in a toast that hides itself. */
export function setUpToast(view: FramewireView): ShowToast {
  const toast = byId("toast");
  let timer: ReturnType<typeof setTimeout> | undefined;
  let last: { preset: string | null; rank: number; wasLowered: boolean } = {
    preset: null,
    rank: -1,
    wasLowered: false,
  };

  function hide(): void {
    toast.hidden = true;
  }

  function show({ message, hint }: Pick<Problem, "message" | "hint">): void {
    toast.hidden = false;
    setText("toast-message", message);
    setText("toast-hint", hint);
    clearTimeout(timer);
    timer = setTimeout(hide, DISPLAY_MS);
  }

  view.addEventListener("statechange", () => {
    const { preset, presets, presetReason } = view.state;
    if (preset === last.preset && Boolean(presetReason) === last.wasLowered) return;
    const rank = presets.findIndex((each) => each.name === preset);
    if (last.wasLowered && rank >= 0 && rank < last.rank) show({ message: `Quality rose to ${preset}.`, hint: "" });
    else if (presetReason) show(presetReason);
    else hide();
    last = { preset, rank, wasLowered: Boolean(presetReason) };
  });
  view.addEventListener("refused", (event) => {
    const problem = (event as CustomEvent<Problem>).detail;
    // `not_in_control` comes from input that was in flight when control ended, which has its own message.
    if (problem.code !== "not_in_control") show(problem);
  });
  byId("toast-close").addEventListener("click", hide);
  return show;
}
