/** The player's worker: it fetches, decodes and paints one recording. */

import { problemOf } from "../problems.ts";
import { SoundDecoder } from "../sound/decoder.ts";
import { INITIAL_STATE } from "../state.ts";
import { loadMedia } from "../worker/media.ts";
import { PainterSet } from "../worker/painter.ts";
import { fetchChunk } from "./api.ts";
import { INITIAL_PLAYBACK_STATE, type PlayerCommand, type PlayerMessage } from "./messages.ts";
import { Playback } from "./playback.ts";
import { RecordingReader } from "./reader.ts";
import { RecordingRenderer } from "./renderer.ts";

const painters = new PainterSet();
let shown = INITIAL_STATE;
let opened: Promise<Playback | null> = Promise.resolve(null);

function report(message: PlayerMessage): void {
  if (message.type === "moment") shown = message.moment.view;
  postMessage(message);
}

async function open({ link, id }: Extract<PlayerCommand, { type: "open" }>): Promise<Playback | null> {
  try {
    const reader = new RecordingReader((offset) => fetchChunk(link, id, offset));
    const media = await loadMedia(painters);
    return new Playback(reader, new RecordingRenderer(link.node, media), (moment, output) =>
      report({ type: "moment", moment, output }),
    );
  } catch (error) {
    const view = { ...shown, phase: "failed", problem: problemOf(error) } as const;
    report({ type: "moment", moment: { ...INITIAL_PLAYBACK_STATE, view }, output: { terminal: [] } });
    return null;
  }
}

addEventListener("message", async ({ data: command }: MessageEvent<PlayerCommand>) => {
  if (command.type === "open") opened = open(command);
  const playback = await opened;
  if (command.type === "canvas") painters.of(command.pane).attach(command.canvas);
  else if (command.type === "outline") playback?.setOutline(command.outline);
  else if (command.type === "settings") playback?.updateSettings(command.settings);
  else if (command.type === "seek") playback?.seek(command.to, command.seekId);
  else if (command.type === "soundPort" && playback) playback.renderer.sound = new SoundDecoder(command.port);
  else if (command.type === "snapshot") report({ type: "snapshot", image: shown.picture && painters.snapshot(shown) });
});
