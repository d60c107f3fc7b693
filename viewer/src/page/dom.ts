export function byId(id: string): HTMLElement {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** Leaves an equal menu alone: replacing its options would close it under the pointer. */
export function setOptions(menu: HTMLSelectElement, options: HTMLOptionElement[]): void {
  const content = JSON.stringify(options.map((each) => [each.text, each.selected, each.disabled]));
  if (menu.dataset.content !== content) menu.replaceChildren(...options);
  menu.dataset.content = content;
}

/** Leaves equal text alone, so that a screen reader does not repeat it and a selection survives. */
export function setText(id: string, text: string): void {
  const element = byId(id);
  if (element.textContent !== text) element.textContent = text;
}
