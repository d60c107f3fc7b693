/** Loads the terminal on demand, because it is larger than the rest of the page. A failure is reported in `pane`. */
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
