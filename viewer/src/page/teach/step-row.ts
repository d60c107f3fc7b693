import { create } from "../dom.ts";
import { escapeHidden } from "../format.ts";
import type { Change, Highlight, StepInfo } from "./types.ts";

type Use = "" | "text" | "parameter" | "secret";

function usesOf({ action, role, value, secret, withheld }: StepInfo): [Use, string][] {
  if (role === "password") return secret === null ? [] : [["secret", "A secret called"]];
  if (value === null && withheld === null && secret === null) return [];
  const uses: [Use, string][] = [
    ["", withheld === null ? "As recorded" : "Choose…"],
    ["parameter", "A parameter called"],
    ["text", "This text"],
  ];
  return action === "type" ? [...uses, ["secret", "A secret called"]] : uses;
}

function suggestName({ name, action }: StepInfo): string {
  const words = (name ?? "").toLowerCase().match(/[a-z0-9]+/g) ?? [action === "open" ? "address" : "text"];
  return words.join("_").slice(0, 40);
}

/** One step in review, with what a person can change of it. */
export class StepRow {
  readonly element = create("li");
  private readonly keep = create("input", { type: "checkbox", checked: true });
  private readonly use = create("select");
  private readonly text = create("input", { maxLength: 2000, autocomplete: "off", spellcheck: false });
  private readonly figure = create("figure");

  constructor(
    private readonly step: StepInfo,
    number: number,
    change: Change | undefined,
  ) {
    const label = create("label");
    label.append(this.keep, create("span", { textContent: `${number}. ${escapeHidden(step.text)}` }));
    const details = create("div");
    details.append(label, create("small", { textContent: escapeHidden(step.page ?? step.window ?? "") }));
    if (step.withheld !== null)
      details.append(create("small", { textContent: `Not recorded whole: ${step.withheld}.` }));
    const uses = usesOf(step);
    this.use.append(...uses.map(([use, words]) => new Option(words, use)));
    this.use.ariaLabel = `The value of step ${number}`;
    this.text.ariaLabel = `The text or the name in step ${number}`;
    if (uses.length > 0) details.appendChild(create("p")).append(this.use, this.text);
    this.element.append(details, this.figure);

    this.keep.checked = change?.kind !== "remove";
    if (change && change.kind !== "remove") this.use.value = change.kind;
    else if (step.secret !== null) this.use.value = "secret";
    this.suggest();
    if (change && change.kind !== "remove") this.text.value = change.text;
    this.use.addEventListener("input", () => this.suggest());
  }

  private suggest(): void {
    const { step } = this;
    this.text.hidden = this.use.value === "";
    this.text.value = this.use.value === "text" ? (step.value ?? "") : (step.secret ?? suggestName(step));
  }

  get change(): Change | null {
    const kind = this.use.value as Use;
    if (!this.keep.checked) return { kind: "remove" };
    return kind === "" ? null : { kind, text: this.text.value };
  }

  markUndecided(isUndecided: boolean): void {
    this.element.classList.toggle("undecided", isUndecided);
  }

  /** `png` is in base64. */
  showScreenshot(png: string, { area }: Highlight): void {
    const mark = create("span");
    const [left, top, width, height] = area.map((fraction) => `${100 * fraction}%`);
    Object.assign(mark.style, { left, top, width, height });
    const image = create("img", { src: `data:image/png;base64,${png}`, alt: "The window, with this step marked" });
    this.figure.replaceChildren(image, mark);
  }
}
