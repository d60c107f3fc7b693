import type { FramewireView } from "../element/view.ts";
import type { Problem, ViewState } from "../state.ts";
import { byId, setText } from "./dom.ts";

const DISPLAY_MS = 12_000;

/** Whether the cause of a notice still exists. */
type Applies = (state: ViewState) => boolean;

/**
 * The toast closes when `applies` turns false, or else after a while. By default it tells of a refusal, which applies
 * until the connection or control changes.
 */
export type ShowToast = (text: Pick<Problem, "message" | "hint"> & Partial<Problem>, applies?: Applies) => void;

/** They come from what was in flight when control or the connection ended, which has its own message. */
const UNSHOWN_REFUSALS = ["not_in_control", "channel_unavailable"];

function refusalApplies(code: string | undefined, before: ViewState): Applies {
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

  const show: ShowToast = ({ code, message, hint }, applies = refusalApplies(code, view.state)) => {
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
    if (!UNSHOWN_REFUSALS.includes(problem.code)) show(problem);
  });
  byId("toast-close").addEventListener("click", hide);
  return show;
}
