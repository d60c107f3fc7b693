/** The worker: network, decoding and painting all happen here, so that no frame waits for the main thread. */

import type { Command, QueryResults, WorkerMessage } from "../commands.ts";
import { problem } from "../problems.ts";
import { SoundDecoder } from "../sound/decoder.ts";
import { INITIAL_STATE } from "../state.ts";
import { Client } from "./client.ts";
import { loadMedia } from "./media.ts";
import { PainterSet } from "./painter.ts";
import { openWebSocket } from "./websocket.ts";
import { prepareWebTransport } from "./webtransport.ts";

/** Gives Leave time to go out, because closing a transport discards unsent data. */
const LEAVE_DELAY_MS = 250;

const painters = new PainterSet();
const post = (message: WorkerMessage, transfer: Transferable[] = []) => postMessage(message, { transfer });
/** A channel's message has a buffer of its own, and a copy of each would double a download's garbage. */
const notify = (event: WorkerMessage) =>
  post(event, event.type === "channelMessage" ? [event.message.data.buffer] : []);

async function start({ link, options, sessionKey }: Extract<Command, { type: "start" }>): Promise<Client> {
  const dialer = { webSocket: openWebSocket, webTransport: prepareWebTransport };
  const client = new Client(link, options, sessionKey, dialer, await loadMedia(painters), notify);
  client.connect();
  return client;
}

async function runQuery(client: Client, id: number, query: keyof QueryResults): Promise<void> {
  try {
    if (query === "snapshot") {
      const value = painters.snapshot(client.state);
      post({ type: "result", id, value }, [value.data.buffer]);
    } else if (query === "stats") {
      post({ type: "result", id, value: await client.stats() });
    } else {
      await client.fence();
      post({ type: "result", id, value: undefined });
    }
  } catch (error) {
    post({ type: "error", id, reason: error instanceof Error ? error.message : String(error) });
  }
}

let started: Promise<Client | null> = Promise.resolve(null);

addEventListener("message", async ({ data: command }: MessageEvent<Command>) => {
  if (command.type === "start") {
    started = start(command).catch((error) => {
      const reason = problem("viewer_failed", error);
      post({ type: "state", state: { ...INITIAL_STATE, node: command.link.node, phase: "failed", problem: reason } });
      return null;
    });
    return;
  }
  const client = await started;
  switch (command.type) {
    case "canvas":
      painters.of(command.pane).attach(command.canvas);
      break;
    case "options":
      client?.setOptions(command.options);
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
    case "terminalAck":
      client?.ackTerminal(command.bytes);
      break;
    case "channelSend":
      client?.sendOnChannel(command.name, command.data);
      break;
    case "channelAck":
      client?.ackChannelMessage(command.receipt);
      break;
    case "soundPort":
      if (client) client.sound = new SoundDecoder(command.port);
      break;
    case "query":
      if (client) await runQuery(client, command.id, command.query);
      break;
    case "stop":
      if (client?.leave()) await new Promise((resolve) => setTimeout(resolve, LEAVE_DELAY_MS));
      client?.close();
      close();
      break;
  }
});
