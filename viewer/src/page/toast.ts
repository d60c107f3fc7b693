import type { FramewireView } from "../element/view.ts";
import type { Problem, ViewState } from "../state.ts";
import { byId, setText } from "./dom.ts";

const DISPLAY_MS = 12_000;

/** Whether the cause of a notice still exists. */
type Applies = (state: ViewState) => boolean;

/** The toast closes when `applies` turns false, or else after a while. */
export type ShowToast = (text: Pick<Problem, "message" | "hint">, applies: Applies) => void;

function refusalApplies({ code }: Problem, before: ViewState): Applies {
  if (code === "control_held" || code === "control_declined") {
    // The refusal may arrive while the request is still listed. Only a later request makes it obsolete.
    let hasRequestEnded = !before.control.isAsking;
    return ({ control }) => {
      hasRequestEnded ||= !control.isAsking;
      return control.holder?.id === before.control.holder?.id && !(hasRequestEnded && control.isAsking);
    };
  }
  const isAboutLimit = code === "preset_limited" || code === "budget_spent";
  return ({ problem, highestPreset, control }) =>
    problem?.code === before.problem?.code &&
    (isAboutLimit ? highestPreset === before.highestPreset : control.isMine === before.control.isMine);
}

/** Shows quality changes and refusals in a toast. */
export function setUpToast(view: FramewireView): ShowToast {
  const toast = byId("toast");
  let timer: ReturnType<typeof setTimeout> | undefined;
  let shownApplies: Applies | null = null;
  let last: { preset: string | null; rank: number; wasLowered: boolean } = {
    preset: null,
    rank: -1,
    wasLowered: false,
  };

  function hide(): void {
    toast.hidden = true;
    shownApplies = null;
  }

  const show: ShowToast = ({ message, hint }, applies) => {
    toast.hidden = false;
    shownApplies = applies;
    setText("toast-message", message);
    setText("toast-hint", hint);
    clearTimeout(timer);
    timer = setTimeout(hide, DISPLAY_MS);
  };

  function showQualityChange({ preset, presets, presetReason }: ViewState): void {
    const isLowered = Boolean(presetReason);
    if (preset === last.preset && isLowered === last.wasLowered) return;
    const rank = presets.findIndex((each) => each.name === preset);
    const applies: Applies = (state) =>
      !state.problem && state.preset === preset && Boolean(state.presetReason) === isLowered;
    const hasRisen = last.wasLowered && rank >= 0 && rank < last.rank;
    if (hasRisen) show({ message: `Quality rose to ${preset}.`, hint: "" }, applies);
    else if (presetReason) show(presetReason, applies);
    last = { preset, rank, wasLowered: isLowered };
  }

  view.addEventListener("statechange", ({ detail: state }) => {
    if (shownApplies && !shownApplies(state)) hide();
    if (!state.problem) showQualityChange(state);
  });
  view.addEventListener("refused", ({ detail: problem }) => {
    // `not_in_control` comes from input that was in flight when control ended, which has its own message.
    if (problem.code !== "not_in_control") show(problem, refusalApplies(problem, view.state));
  });
  byId("toast-close").addEventListener("click", hide);
  return show;
}
