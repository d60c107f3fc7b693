/** A table that is updated in place, so that the focus, a selection and a click under way all survive a refresh. */

import { create } from "../page/dom.ts";
import { escapeHidden } from "../page/format.ts";

const MAX_ROWS = 500;

export interface Row {
  /** Keeps a row's buttons with their subject while other rows come and go. */
  key: string;
  cells: (string | number | null)[];
  actions?: Actions;
}

/** By their labels. */
export type Actions = Record<string, () => void>;

export function setActions(parent: HTMLElement, actions: Actions): void {
  const entries = Object.entries(actions);
  while (parent.children.length > entries.length) parent.lastElementChild?.remove();
  for (const [index, [label, act]] of entries.entries()) {
    const button = (parent.children[index] as HTMLButtonElement | undefined) ?? parent.appendChild(create("button"));
    if (button.textContent !== label) button.textContent = label;
    button.onclick = act;
  }
}

export class Table {
  private readonly body: HTMLTableSectionElement;
  private readonly caption: HTMLElement;
  private rows = new Map<string, HTMLTableRowElement>();

  constructor(
    table: HTMLElement,
    headings: string[],
    private readonly emptyText: string,
  ) {
    const element = table as HTMLTableElement;
    this.caption = element.createCaption();
    const head = element.createTHead().insertRow();
    head.append(...headings.map((textContent) => create("th", { textContent })));
    this.body = element.createTBody();
  }

  show(all: Row[]): void {
    const shown = new Map<string, HTMLTableRowElement>();
    for (const { key, cells, actions } of all.slice(0, MAX_ROWS)) {
      let unique = key;
      while (shown.has(unique)) unique += "+";
      const row = this.rows.get(unique) ?? create("tr");
      shown.set(unique, row);
      for (const [index, value] of cells.entries()) {
        const cell = row.cells[index] ?? row.insertCell();
        const text = escapeHidden(String(value ?? ""));
        if (cell.textContent !== text) cell.textContent = text;
      }
      if (actions) setActions(row.cells[cells.length] ?? row.insertCell(), actions);
    }
    for (const [key, row] of this.rows) if (!shown.has(key)) row.remove();
    for (const [index, row] of [...shown.values()].entries()) {
      if (this.body.rows[index] !== row) this.body.insertBefore(row, this.body.rows[index] ?? null);
    }
    this.rows = shown;
    const rest = all.length > MAX_ROWS ? `The first ${MAX_ROWS} of ${all.length}.` : "";
    this.caption.textContent = all.length === 0 ? this.emptyText : rest;
  }
}
