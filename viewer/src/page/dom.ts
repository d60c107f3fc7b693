export function byId(id: string): HTMLElement {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** Skips an unchanged menu, because replacing its options would close it while open. */
export function setOptions(menu: HTMLSelectElement, options: HTMLOptionElement[]): void {
  const content = JSON.stringify(options.map((each) => [each.text, each.selected, each.disabled]));
  if (menu.dataset.content !== content) menu.replaceChildren(...options);
  menu.dataset.content = content;
}

/** Skips unchanged text, so that a screen reader does not repeat it and a selection survives. */
export function setText(id: string, text: string): void {
  const element = byId(id);
  if (element.textContent !== text) element.textContent = text;
}

/** Skips an unchanged list, because replacing its items would take the keyboard focus from them. */
export function setChildren(list: HTMLElement, items: HTMLElement[]): void {
  const isSame = items.length === list.children.length && items.every((item, index) => item === list.children[index]);
  if (!isSame) list.replaceChildren(...items);
}

export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
): HTMLElementTagNameMap[Tag] {
  return Object.assign(document.createElement(tag), properties);
}
