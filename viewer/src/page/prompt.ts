import { byId } from "./dom.ts";

/** A click this soon after one question has given way to the next was meant for the first. */
const ARMING_DELAY_MS = 700;

/** When any question last went. They all stand in one place. */
let lastQuestionAt = Number.NEGATIVE_INFINITY;

/** A question with buttons, where a click answers only the question that it was meant for. */
export class Prompt {
  private subject: number | null = null;
  private timer: ReturnType<typeof setTimeout> | undefined;
  private readonly element: HTMLElement;

  constructor(id: string) {
    this.element = byId(id);
    this.element.addEventListener(
      "keydown",
      (event) => event.repeat && event.key === "Enter" && event.preventDefault(),
    );
  }

  /** `answer` is given the number of what is being asked. */
  onClick(buttonId: string, answer: (subject: number) => void): void {
    byId(buttonId).addEventListener("click", ({ detail: clicks }) => {
      if (this.subject !== null && clicks <= 1) answer(this.subject);
    });
  }

  /** Null hides it. */
  show(subject: number | null): void {
    if (subject === this.subject) return;
    if (this.subject !== null) lastQuestionAt = performance.now();
    this.subject = subject;
    this.element.hidden = subject === null;
    this.element.scrollTop = 0;
    const delay = lastQuestionAt + ARMING_DELAY_MS - performance.now();
    clearTimeout(this.timer);
    this.setDisabled(delay > 0);
    if (delay > 0) this.timer = setTimeout(() => this.setDisabled(false), delay);
  }

  private setDisabled(isDisabled: boolean): void {
    for (const button of this.element.querySelectorAll("button")) button.disabled = isDisabled;
  }
}
