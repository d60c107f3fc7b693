import { byId } from "./dom.ts";

/** A click this soon after one prompt has replaced another was meant for the first. */
const ARMING_DELAY_MS = 700;

/** Shared by all prompts, because they appear in the same place. */
let lastClosedAt = Number.NEGATIVE_INFINITY;

/** A prompt whose buttons ignore clicks that were meant for the previous prompt. */
export class Prompt {
  private subject: number | null = null;
  private timer: ReturnType<typeof setTimeout> | undefined;
  private readonly element: HTMLElement;

  constructor(id: string) {
    this.element = byId(id);
    this.element.addEventListener("keydown", (event) => {
      if (event.repeat && event.key === "Enter") event.preventDefault();
    });
  }

  /** `answer` receives the id of the prompt's subject. */
  onClick(buttonId: string, answer: (subject: number) => void): void {
    byId(buttonId).addEventListener("click", ({ detail: clicks }) => {
      if (this.subject !== null && clicks <= 1) answer(this.subject);
    });
  }

  /** A null subject hides the prompt. */
  show(subject: number | null): void {
    if (subject === this.subject) return;
    if (this.subject !== null) lastClosedAt = performance.now();
    this.subject = subject;
    this.element.hidden = subject === null;
    this.element.scrollTop = 0;
    const delay = lastClosedAt + ARMING_DELAY_MS - performance.now();
    clearTimeout(this.timer);
    this.setDisabled(delay > 0);
    if (delay > 0) this.timer = setTimeout(() => this.setDisabled(false), delay);
  }

  private setDisabled(isDisabled: boolean): void {
    for (const button of this.element.querySelectorAll("button")) button.disabled = isDisabled;
  }
}
