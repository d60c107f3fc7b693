import { type Link, pageUrl } from "../link.ts";
import type { Problem } from "../state.ts";
import { formatAge, holderText } from "./format.ts";
import { Thumbnail } from "./thumbnail.ts";

/** An entry of the relay's list of a group's nodes. */
export interface NodeInfo {
  readonly name: string;
  readonly seen_seconds_ago: number | null;
  readonly viewers: number;
  readonly problem: Problem | null;
}

/** A node on its group's page. */
export class Card {
  readonly element = document.createElement("li");
  private readonly anchor = this.element.appendChild(document.createElement("a"));
  private readonly thumbnail = new Thumbnail(() => this.render());
  private readonly lines = ["strong", "span", "small"].map((tag) => document.createElement(tag));
  /** Null while the relay does not answer. */
  private node: NodeInfo | null = null;
  private otherViewers = 0;

  constructor(private readonly name: string) {
    this.anchor.append(this.thumbnail.element, ...this.lines);
  }

  /** `link` is the group's. */
  show(link: Link, node: NodeInfo): void {
    this.node = node;
    this.anchor.href = pageUrl(link, "n", node.name, location.hash);
    // The relay counts the thumbnail as a viewer.
    this.otherViewers = Math.max(0, node.viewers - (this.thumbnail.state.transport ? 1 : 0));
    this.thumbnail.setLink(node.problem ? null : { ...link, node: node.name });
    this.render();
  }

  showUnknown(): void {
    this.node = null;
    this.thumbnail.setLink(null);
    this.render();
  }

  close(): void {
    this.thumbnail.close();
  }

  private render(): void {
    const { node } = this;
    this.anchor.classList.toggle("live", node !== null && !node.problem);
    const texts = [this.name, ...(node ? this.describe(node) : ["Unknown", "The relay does not answer"])];
    for (const [index, text] of texts.entries()) {
      if (this.lines[index].textContent !== text) this.lines[index].textContent = text;
    }
  }

  private describe({ problem, seen_seconds_ago: seconds }: NodeInfo): string[] {
    const { holder } = this.thumbnail.state.control;
    const watching = this.otherViewers === 1 ? "1 viewer" : `${this.otherViewers} viewers`;
    if (problem) return [problem.message, seconds === null ? watching : `Last seen ${formatAge(seconds)}`];
    return [holder ? `Live. ${holderText(holder)}` : "Live", watching];
  }
}
