import type { Activity } from "../control.ts";
import type { FramewireView } from "../element/view.ts";
import { OUTPUT, parseOutputs } from "../wire/agent.ts";
import { outcomeText, outputText } from "./command-text.ts";
import { byId, create, setText } from "./dom.ts";
import { follow } from "./follow.ts";
import { escapeHidden, pendingApproval } from "./format.ts";
import { Prompt } from "./prompt.ts";

const VERBS = { run: "run", read: "read", write: "write", unknown: "use" };

/** As many as the node keeps. */
const MAX_OUTPUTS = 20;

function heading(activity: Activity): string {
  return `${activity.by.name}: ${VERBS[activity.kind]}, ${outcomeText(activity)}`;
}

function entry(activity: Activity): HTMLElement {
  const item = create("li");
  const subject = create("code", { textContent: escapeHidden(activity.subject) });
  item.append(
    create("small", { textContent: heading(activity) }),
    subject,
    create("pre", { id: `output-${activity.number}` }),
  );
  return item;
}

/** The list of commands with their output and of file accesses, and the approval prompt. */
export function setUpActivity(view: FramewireView): void {
  let shown: readonly Activity[] = [];
  const prompt = new Prompt("approval");
  const details = byId("activity-details") as HTMLDetailsElement;
  /** By the number of the activity, the one that changed last at the end. */
  const outputs = new Map<number, string>();

  function showOutputs(): void {
    for (const { number } of shown) setText(`output-${number}`, outputs.get(number) ?? "");
  }

  function receiveOutputs(data: Uint8Array<ArrayBuffer> | null): void {
    if (!data) outputs.clear();
    for (const output of data ? parseOutputs(data) : []) {
      outputs.delete(output.number);
      outputs.set(output.number, (output.isCut ? "…" : "") + outputText(new TextDecoder().decode(output.data)));
    }
    for (const number of [...outputs.keys()].slice(0, -MAX_OUTPUTS)) outputs.delete(number);
    showOutputs();
  }

  // Output is sent only while someone reads it.
  const updateSubscription = follow(view, OUTPUT, receiveOutputs, () => details.open && !document.hidden);
  details.addEventListener("toggle", updateSubscription);
  document.addEventListener("visibilitychange", updateSubscription);

  view.addEventListener("statechange", () => {
    const { activities } = view.state;
    const latest = activities.at(-1);
    const asking = pendingApproval(view.state);
    prompt.show(asking?.number ?? null);
    setText("approval-text", asking ? `${asking.by.name} asks to ${VERBS[asking.kind]} this:` : "");
    setText("approval-subject", escapeHidden(asking?.subject ?? ""));
    if (activities.length === shown.length && JSON.stringify(latest) === JSON.stringify(shown.at(-1))) return;
    shown = activities;
    byId("activity").hidden = !latest;
    setText("activity-latest", latest ? `${heading(latest)}: ${escapeHidden(latest.subject).slice(0, 200)}` : "");
    byId("activity-list").replaceChildren(...activities.map(entry).reverse());
    showOutputs();
  });
  prompt.onClick("approve", (number) => view.requestControl("approve", number));
  prompt.onClick("refuse", (number) => view.requestControl("refuse", number));
}
