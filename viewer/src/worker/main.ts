/** The worker: network, decoding and painting all happen here, so that no frame waits for the main thread. */

import { loadZstd } from "../codec/zstd.ts";
import type { Answers, Command, Report } from "../commands.ts";
import { problem } from "../problems.ts";
import { INITIAL_STATE } from "../state.ts";
import { Client } from "./client.ts";
import { decodeJpeg } from "./images.ts";
import { CanvasPainter, snapshot } from "./painter.ts";
import { VideoStream } from "./video.ts";
import { decodesFullRange, probeVideo } from "./video-config.ts";
import { openWebSocket } from "./websocket.ts";
import { prepareWebTransport } from "./webtransport.ts";

interface Viewer {
  readonly client: Client;
  readonly painter: (pane: number) => CanvasPainter;
  readonly painters: readonly CanvasPainter[];
}

const report = (message: Report, transfer: Transferable[] = []) => postMessage(message, { transfer });

async function start({ link, wish }: Extract<Command, { type: "start" }>): Promise<Viewer> {
  const painters: CanvasPainter[] = [];
  const painter = (pane: number) => {
    painters[pane] ??= new CanvasPainter();
    return painters[pane];
  };
  const [zstd, support] = await Promise.all([loadZstd(), probeVideo()]);
  const decoders = () => {
    const video = new VideoStream(support);
    return { jpeg: decodeJpeg, video: video.decode.bind(video), close: () => video.close() };
  };
  const dialer = { webSocket: openWebSocket, webTransport: prepareWebTransport };
  const client = new Client(
    link,
    wish,
    dialer,
    { zstd, codecs: [...support.keys()], fullRange: decodesFullRange(), painter, decoders },
    report,
  );
  client.connect();
  return { client, painter, painters };
}

async function answer({ client, painters }: Viewer, id: number, question: keyof Answers): Promise<void> {
  try {
    if (question === "snapshot") {
      const value = snapshot(painters, client.state);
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

let started: Promise<Viewer | null> = Promise.resolve(null);

addEventListener("message", async ({ data: command }: MessageEvent<Command>) => {
  if (command.type === "start") {
    started = start(command).catch((error) => {
      const why = problem("viewer_failed", error);
      report({ type: "state", state: { ...INITIAL_STATE, node: command.link.node, phase: "failed", problem: why } });
      return null;
    });
    return;
  }
  const viewer = await started;
  switch (command.type) {
    case "canvas":
      viewer?.painter(command.pane).attach(command.canvas);
      break;
    case "wish":
      viewer?.client.setWish(command.wish);
      break;
    case "retry":
      viewer?.client.connect();
      break;
    case "refresh":
      viewer?.client.refresh();
      break;
    case "control":
      viewer?.client.requestControl(command.request, command.subject);
      break;
    case "input":
      viewer?.client.input(command.inputs);
      break;
    case "terminalShown":
      viewer?.client.terminalShown(command.bytes);
      break;
    case "ask":
      if (viewer) await answer(viewer, command.id, command.question);
      break;
    case "stop":
      viewer?.client.close();
      close();
      break;
  }
});
