/** It is larger than the rest of a page, so it comes only when it is shown. If it does not, `pane` says so. */
export async function loadTerminal(pane: HTMLElement): Promise<typeof import("./terminal.ts") | null> {
  const link = Object.assign(document.createElement("link"), {
    rel: "stylesheet",
    href: new URL("terminal.css", import.meta.url),
  });
  const styled = new Promise((resolve) => link.addEventListener("load", resolve));
  document.head.append(link);
  try {
    return (await Promise.all([import(new URL("terminal.js", import.meta.url).href), styled]))[0];
  } catch {
    pane.append("The terminal could not be loaded. Reload the page.");
    return null;
  }
}
