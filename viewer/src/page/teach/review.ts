import { problemOf } from "../../problems.ts";
import { byId, setText } from "../dom.ts";
import { escapeHidden } from "../format.ts";
import type { ShowToast } from "../toast.ts";
import type { Call } from "./calls.ts";
import { StepRow } from "./step-row.ts";
import type { Draft, Edits, Review } from "./types.ts";

const ENDINGS: Record<string, string> = {
  control_ended: "It ended when control did.",
  step_limit: "It ended at the limit of 200 steps.",
  time_limit: "It ended at the limit of 15 minutes.",
  screenshot_limit: "It ended at the limit of 60 screenshots.",
};

function draftText({ skill, undecided }: Draft): string {
  if (undecided.length > 0) return `Give a value to step ${undecided.join(", ")}, or leave that out.`;
  const list = (label: string, names: readonly string[]) => (names.length > 0 ? ` ${label}: ${names.join(", ")}.` : "");
  return `It becomes the skill ${skill.name}.${list("Parameters", skill.parameters)}${list("Secrets", skill.secrets)}`;
}

/** The review of a demonstration. Returns the function that opens it. `onChange` is called when it is approved or discarded. */
export function setUpReview(call: Call, showToast: ShowToast, onChange: () => void): (id: string) => Promise<void> {
  const dialog = byId("review") as HTMLDialogElement;
  const title = byId("review-title") as HTMLInputElement;
  const description = byId("review-description") as HTMLInputElement;
  let review: Review | null = null;
  let rows: StepRow[] = [];

  function edits(): Edits {
    const changes = rows.flatMap(({ change }, index) => (change ? [[index, change] as const] : []));
    return { wording: { title: title.value, description: description.value }, changes };
  }

  /** Shows a failure in the dialog. */
  async function attempt(action: (id: string) => Promise<void>): Promise<void> {
    try {
      if (review) await action(review.demonstration.id);
      byId("review-status").classList.remove("failure");
    } catch (error) {
      const { message, hint } = problemOf(error);
      setText("review-status", `${message} ${hint}`);
      byId("review-status").classList.add("failure");
    }
  }

  const updateDraft = () =>
    attempt(async (id) => {
      const draft = await call<Draft>({ call: "draft", id, edits: edits() });
      description.placeholder = draft.skill.description;
      for (const [index, row] of rows.entries()) row.markUndecided(draft.undecided.includes(index + 1));
      setText("review-status", draftText(draft));
    });

  async function loadScreenshots(shown: Review): Promise<void> {
    const loaded = new Map<number, string | null>();
    for (const [index, highlight] of shown.screenshots.entries()) {
      if (!highlight) continue;
      const { number } = highlight;
      const png =
        loaded.get(number) ?? (await call<string | null>({ call: "screenshot", id: shown.demonstration.id, number }));
      if (review !== shown || !dialog.open) return;
      loaded.set(number, png);
      if (png) rows[index].showScreenshot(png, highlight);
    }
  }

  function finish(message: string, hint: string): void {
    dialog.close();
    showToast({ message, hint }, () => true);
    onChange();
  }

  dialog.addEventListener("change", () => void updateDraft());
  byId("review-close").addEventListener("click", () => dialog.close());
  byId("review-use").addEventListener("click", () => {
    title.value = review?.proposal?.title ?? "";
    description.value = review?.proposal?.description ?? "";
    void updateDraft();
  });
  byId("review-approve").addEventListener("click", () =>
    attempt(async (id) => {
      const { name, taken } = await call<{ name: string; taken: string | null }>({
        call: "approve",
        id,
        edits: edits(),
      });
      finish(`Approved as the skill ${name}.`, taken ? `The name ${taken} was taken.` : "");
    }),
  );
  byId("review-discard").addEventListener("click", () =>
    attempt(async (id) => {
      if (!confirm("Discard this demonstration?")) return;
      await call({ call: "discard", id });
      finish("The demonstration is discarded.", "");
    }),
  );

  return async (id) => {
    const shown = await call<Review>({ call: "demonstration", id });
    const { demonstration, proposal } = shown;
    const changes = new Map(shown.edits.changes);
    review = shown;
    rows = demonstration.steps.map((step, index) => new StepRow(step, index + 1, changes.get(index)));
    byId("review-steps").replaceChildren(...rows.map((row) => row.element));
    title.value = shown.edits.wording.title || demonstration.title;
    description.value = shown.edits.wording.description;
    setText("review-about", `Shown by ${demonstration.by}. ${ENDINGS[demonstration.ended] ?? ""}`);
    byId("review-proposal").hidden = !proposal;
    setText(
      "review-proposal-text",
      proposal ? escapeHidden(`An agent proposes: ${proposal.title}. ${proposal.description}`) : "",
    );
    if (!dialog.open) dialog.showModal();
    await updateDraft();
    await attempt(() => loadScreenshots(shown));
  };
}
