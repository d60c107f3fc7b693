const COPIES = 12;
const MINUTE_MS = 60_000;

/** The viewer's name and the time, repeated over the view. It deters, and cannot prevent: a viewer can remove it. */
export class Watermark {
  readonly element = Object.assign(document.createElement("div"), {
    id: "watermark",
    hidden: true,
    ariaHidden: "true",
  });
  private name: string | null = null;
  private timer: ReturnType<typeof setTimeout> | undefined;

  show(name: string | null): void {
    if (name === this.name) return;
    this.name = name;
    this.render();
  }

  private render(): void {
    clearTimeout(this.timer);
    this.element.hidden = this.name === null;
    if (this.name === null) return;
    const textContent = `${this.name}\n${new Date().toISOString().slice(0, 16).replace("T", " ")} UTC`;
    const copy = () => Object.assign(document.createElement("span"), { textContent });
    this.element.replaceChildren(...Array.from({ length: COPIES }, copy));
    this.timer = setTimeout(() => this.render(), MINUTE_MS - (Date.now() % MINUTE_MS));
  }
}
