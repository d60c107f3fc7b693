// Usage: node build.mjs [OUTDIR]. Writes the files that the relay serves.
import { copyFile, mkdir } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { build } from "esbuild";
import { common, decoderNotices, notices, root } from "./bundling.mjs";

const outdir = resolve(process.argv[2] ?? join(root, "dist"));
const options = { ...common, outdir, define: { WORKER_SOURCE: "null", WORKLET_SOURCE: "null" } };

await mkdir(outdir, { recursive: true });
await Promise.all([
  build({
    ...options,
    entryPoints: {
      page: "src/page/main.ts",
      group: "src/page/group.ts",
      operator: "src/operator/main.ts",
      player: "src/player/main.ts",
      sound: "src/sound/worklet.ts",
    },
    format: "esm",
  }),
  build({ ...options, entryPoints: { page: "src/page/page.css" } }),
  build({
    ...options,
    entryPoints: { worker: "src/worker/main.ts", "player-worker": "src/player/worker.ts" },
    format: "iife",
    banner: await decoderNotices(),
  }),
  build({
    ...options,
    entryPoints: { terminal: "src/page/terminal.ts" },
    format: "esm",
    banner: await notices("@xterm/xterm", "@xterm/addon-fit"),
  }),
  build({
    ...options,
    entryPoints: { terminal: "node_modules/@xterm/xterm/css/xterm.css" },
    banner: await notices("@xterm/xterm"),
  }),
  ...["page/index.html", "page/group.html", "page/icon.svg", "operator/operator.html", "player/player.html"].map(
    (file) => copyFile(join(root, "src", file), join(outdir, basename(file))),
  ),
]);
