import type { FramewireView } from "../../element/view.ts";
import { hasChannel } from "../../state.ts";
import {
  COMPUTER_HISTORY,
  computerCall,
  encodeComputerRequest,
  type PastCommand,
  parseComputerReply,
} from "../../wire/computer.ts";
import { outcomeText, outputText } from "../command-text.ts";
import { byId, create } from "../dom.ts";
import { follow } from "../follow.ts";
import { escapeHidden } from "../format.ts";

const POLL_INTERVAL_MS = 1000;

function entry(past: PastCommand): HTMLElement {
  const time = new Date(past.time * 1000).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
  const item = create("li");
  item.append(
    create("small", { textContent: `${past.by}, ${time}: ${outcomeText(past)}` }),
    create("code", { textContent: escapeHidden(past.command) }),
    create("pre", { textContent: outputText(past.output) }),
  );
  return item;
}

/** A computer's last commands, also from before it slept. Returns the function to call when `isShown` changes. */
export function setUpCommands(view: FramewireView, isShown: () => boolean): () => void {
  let shown = "";
  let timer: ReturnType<typeof setTimeout> | undefined;

  function receive(data: Uint8Array<ArrayBuffer> | null): void {
    const commands = data && parseComputerReply(data)?.commands;
    // Replacing an unchanged list would end a selection in it.
    if (!commands || JSON.stringify(commands) === shown) return;
    shown = JSON.stringify(commands);
    byId("computer-history").hidden = commands.length === 0;
    byId("computer-commands").replaceChildren(...commands.map(entry).reverse());
  }

  const updateSubscription = follow(view, COMPUTER_HISTORY, receive, isShown);

  function poll(): void {
    clearTimeout(timer);
    updateSubscription();
    if (!isShown()) return;
    if (hasChannel(view.state, COMPUTER_HISTORY) && !document.hidden) {
      view.send(COMPUTER_HISTORY, encodeComputerRequest(1, computerCall.commands()));
    }
    timer = setTimeout(poll, POLL_INTERVAL_MS);
  }

  return poll;
}
