/** The player's worker: it fetches, decodes and paints one recording. */

import { problemOf } from "../problems.ts";
import { INITIAL_STATE } from "../state.ts";
import { loadMedia } from "../worker/media.ts";
import { Painters } from "../worker/painter.ts";
import { fetchPiece } from "./archive.ts";
import { NO_MOMENT, type Order, type Report } from "./orders.ts";
import { Playback } from "./playback.ts";
import { Scene } from "./scene.ts";
import { Tape } from "./tape.ts";

const painters = new Painters();
let shown = INITIAL_STATE;
let opened: Promise<Playback | null> = Promise.resolve(null);

function report(message: Report): void {
  if (message.type === "moment") shown = message.moment.view;
  postMessage(message);
}

async function open({ link, id }: Extract<Order, { type: "open" }>): Promise<Playback | null> {
  try {
    const [tape, media] = [new Tape((offset) => fetchPiece(link, id, offset)), await loadMedia(painters)];
    return new Playback(tape, new Scene(link.node, media), (moment, news) => report({ type: "moment", moment, news }));
  } catch (error) {
    const view = { ...shown, phase: "failed", problem: problemOf(error) } as const;
    report({ type: "moment", moment: { ...NO_MOMENT, view }, news: { terminal: [] } });
    return null;
  }
}

addEventListener("message", async ({ data: order }: MessageEvent<Order>) => {
  if (order.type === "open") opened = open(order);
  const playback = await opened;
  if (order.type === "canvas") painters.of(order.pane).attach(order.canvas);
  else if (order.type === "outline") playback?.setOutline(order.outline);
  else if (order.type === "manner") playback?.setManner(order.manner);
  else if (order.type === "seek") playback?.seek(order.to, order.turn);
  else if (order.type === "snapshot") report({ type: "snapshot", image: shown.picture && painters.snapshot(shown) });
});
