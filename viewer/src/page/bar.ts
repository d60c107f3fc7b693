import { byId } from "./dom.ts";

/** Keeps the children of `#controls` to one row. Those that do not fit, from the last on, wait behind a More button. */
export function setUpBar(): void {
  const controls = byId("controls");
  const more = byId("more");

  function layOut(): void {
    const focused = document.activeElement;
    for (const item of controls.children) item.classList.remove("overflow");
    const items = [...controls.children].filter((item) => item !== more && item.getClientRects().length > 0);
    const [first] = items;
    const isWrapped = (item: Element) => item.getBoundingClientRect().top >= first.getBoundingClientRect().bottom;
    more.classList.add("overflow");
    if (!items.some(isWrapped)) return;
    more.classList.remove("overflow");
    if (more.ariaExpanded !== "true") {
      while (items.length > 1 && isWrapped(more)) items.pop()?.classList.add("overflow");
    }
    if (focused === more) more.focus();
  }

  more.addEventListener("click", () => {
    more.ariaExpanded = String(more.ariaExpanded !== "true");
    layOut();
  });
  window.addEventListener("resize", layOut);
  // Setting `hidden` to the value it has is also a mutation, and happens at every change of state.
  const isChange = ({ type, target, attributeName, oldValue }: MutationRecord) =>
    type !== "attributes" || (target as Element).getAttribute(attributeName ?? "") !== oldValue;
  const observer = new MutationObserver((records) => {
    if (records.some(isChange)) layOut();
  });
  observer.observe(controls, { subtree: true, childList: true, attributeFilter: ["hidden"], attributeOldValue: true });
  observer.observe(document.documentElement, { attributeFilter: ["data-ui", "data-computer"] });
  layOut();
}
