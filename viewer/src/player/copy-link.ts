import { byId, setText } from "../page/dom.ts";

const CONFIRMATION_MS = 4000;

/** The button that copies a link to the current moment. `hash` gives that link's fragment. */
export function setUpCopyLink(hash: () => string): void {
  let timer: ReturnType<typeof setTimeout> | undefined;

  byId("copy-link").addEventListener("click", async () => {
    const url = new URL(hash(), location.href).href;
    try {
      await navigator.clipboard.writeText(url);
      setText("copied", "Link copied");
    } catch {
      // Without HTTPS or the user's permission there is no clipboard.
      history.replaceState(history.state, "", url);
      setText("copied", "Copy the link from the address bar");
    }
    clearTimeout(timer);
    timer = setTimeout(() => setText("copied", ""), CONFIRMATION_MS);
  });
}
