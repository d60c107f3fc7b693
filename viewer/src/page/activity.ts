import type { Activity, TaskStage } from "../control.ts";
import type { FramewireView } from "../element/view.ts";
import { byId, setText } from "./dom.ts";
import { pendingApproval } from "./format.ts";
import { Prompt } from "./prompt.ts";

const VERBS = { run: "run", read: "read", write: "write", unknown: "use" };
const STAGES: Record<TaskStage, string> = {
  asking: "waits for approval",
  running: "running",
  finished: "done",
  "timed-out": "killed at its time limit",
  stopped: "stopped",
  refused: "refused",
  failed: "failed",
  unknown: "ended",
};

/** Escapes invisible and bidirectional characters, and collapses long gaps that could push text out of view. */
export function escapeHidden(subject: string): string {
  const escaped = subject.replace(
    /[^\P{C}\n\t]|[\u2028\u2029\u2800\p{Default_Ignorable_Code_Point}]/gu,
    (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`,
  );
  return escaped.replace(
    /(?:\n\s*){4,}|[^\S\n]{80,}/g,
    (gap) => ` [${gap.length} blanks]${gap.includes("\n") ? "\n" : " "}`,
  );
}

function heading({ by, kind, stage, exitCode }: Activity): string {
  return `${by.name}: ${VERBS[kind]}, ${exitCode === null ? STAGES[stage] : `exit ${exitCode}`}`;
}

function entry(activity: Activity): HTMLElement {
  const item = document.createElement("li");
  const make = (tag: string, textContent: string) => Object.assign(document.createElement(tag), { textContent });
  item.append(make("small", heading(activity)), make("code", escapeHidden(activity.subject)));
  return item;
}

/** The list of the holder's commands and file accesses, and the approval prompt. */
export function setUpActivity(view: FramewireView): void {
  let shown: readonly Activity[] = [];
  const prompt = new Prompt("approval");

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
  });
  prompt.onClick("approve", (number) => view.requestControl("approve", number));
  prompt.onClick("refuse", (number) => view.requestControl("refuse", number));
}
