import { ProblemError } from "../../problems.ts";
import { byId, create } from "../dom.ts";
import { formatBytes } from "../format.ts";

const PROGRESS_INTERVAL_MS = 200;

export type Resolution = "Replace" | "Keep both" | "Skip";

/** One transfer in the panel's list: its progress, its question about a name that is taken, and its result. */
export class TransferRow {
  /** The transfers that have not ended. */
  static active = 0;
  private readonly cancellation = new AbortController();
  readonly signal = this.cancellation.signal;
  private readonly element = create("li");
  private readonly status = create("small", { textContent: "Waiting…" });
  private readonly result = create("small", { role: "status" });
  private readonly progress: HTMLProgressElement;
  private readonly actions = create("span", { className: "actions" });
  private shownAt = 0;

  constructor(private readonly name: string) {
    this.progress = create("progress", { value: 0, ariaLabel: name });
    this.element.append(create("span", { textContent: name }), this.actions, this.progress, this.status, this.result);
    byId("transfers").prepend(this.element);
    this.offerCancel();
  }

  /** `transfer` resolves with the text for its success. */
  async run(transfer: () => Promise<string>): Promise<void> {
    TransferRow.active++;
    try {
      this.result.textContent = await transfer();
    } catch (error) {
      const hint = error instanceof ProblemError ? ` ${error.problem.hint}` : "";
      this.result.textContent = this.signal.aborted ? "Cancelled." : `${(error as Error).message}${hint}`;
      this.result.classList.toggle("failure", !this.signal.aborted);
    }
    TransferRow.active--;
    this.progress.remove();
    this.status.remove();
    this.setActions([["Clear", () => this.element.remove()]]);
  }

  showProgress(bytes: number, total: number): void {
    if (performance.now() - this.shownAt < PROGRESS_INTERVAL_MS) return;
    this.shownAt = performance.now();
    this.progress.value = bytes / Math.max(1, total);
    this.status.textContent = `${formatBytes(bytes)} of ${formatBytes(total)}`;
  }

  async ask(question: string): Promise<Resolution> {
    this.status.textContent = "";
    this.result.textContent = question;
    this.element.scrollIntoView({ block: "nearest" });
    const choices = ["Replace", "Keep both", "Skip"] as const;
    const answer = await new Promise<Resolution>((resolve) =>
      this.setActions(choices.map((choice) => [choice, () => resolve(choice)])),
    );
    this.result.textContent = "";
    this.offerCancel();
    return answer;
  }

  private offerCancel(): void {
    this.setActions([["Cancel", () => this.cancellation.abort()]]);
  }

  private setActions(actions: [label: string, act: () => void][]): void {
    // The focus must not land on a button that a second Enter would press.
    if (this.actions.contains(document.activeElement)) byId("files-panel").focus();
    this.actions.replaceChildren();
    for (const [label, act] of actions) {
      const properties = { className: "worded", textContent: label, ariaLabel: `${label}: ${this.name}` };
      this.actions.appendChild(create("button", { type: "button", ...properties })).addEventListener("click", act);
    }
  }
}
