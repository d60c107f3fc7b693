/** The worker: network, decoding and painting all happen here, so that no frame waits for the main thread. */

import type { Answers, Command, Report } from "../commands.ts";
import { problem } from "../problems.ts";
import { INITIAL_STATE } from "../state.ts";
import { Client } from "./client.ts";
import { loadMedia } from "./media.ts";
import { Painters } from "./painter.ts";
import { openWebSocket } from "./websocket.ts";
import { prepareWebTransport } from "./webtransport.ts";

/** Closing a transport drops what it has not sent yet. */
const LEAVE_DELAY_MS = 250;

const painters = new Painters();
const report = (message: Report, transfer: Transferable[] = []) => postMessage(message, { transfer });

async function start({ link, wish, sessionKey }: Extract<Command, { type: "start" }>): Promise<Client> {
  const dialer = { webSocket: openWebSocket, webTransport: prepareWebTransport };
  const client = new Client(link, wish, sessionKey, dialer, await loadMedia(painters), report);
  client.connect();
  return client;
}

async function answer(client: Client, id: number, question: keyof Answers): Promise<void> {
  try {
    if (question === "snapshot") {
      const value = painters.snapshot(client.state);
      report({ type: "answer", id, value }, [value.data.buffer]);
    } else if (question === "stats") {
      report({ type: "answer", id, value: await client.stats() });
    } else {
      await client.fence();
      report({ type: "answer", id, value: undefined });
    }
  } catch (error) {
    report({ type: "refusal", id, reason: error instanceof Error ? error.message : String(error) });
  }
}

let started: Promise<Client | null> = Promise.resolve(null);

addEventListener("message", async ({ data: command }: MessageEvent<Command>) => {
  if (command.type === "start") {
    started = start(command).catch((error) => {
      const why = problem("viewer_failed", error);
      report({ type: "state", state: { ...INITIAL_STATE, node: command.link.node, phase: "failed", problem: why } });
      return null;
    });
    return;
  }
  const client = await started;
  switch (command.type) {
    case "canvas":
      painters.of(command.pane).attach(command.canvas);
      break;
    case "wish":
      client?.setWish(command.wish);
      break;
    case "retry":
      client?.connect();
      break;
    case "renewal":
      client?.renewed(command.renewal);
      break;
    case "refresh":
      client?.refresh();
      break;
    case "control":
      client?.requestControl(command.request, command.subject);
      break;
    case "input":
      client?.input(command.inputs);
      break;
    case "terminalShown":
      client?.terminalShown(command.bytes);
      break;
    case "ask":
      if (client) await answer(client, command.id, command.question);
      break;
    case "stop":
      if (client?.leave()) await new Promise((resolve) => setTimeout(resolve, LEAVE_DELAY_MS));
      client?.close();
      close();
      break;
  }
});
