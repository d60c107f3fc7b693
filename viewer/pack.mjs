// Usage: node pack.mjs OUTDIR. Writes the npm package there, as a folder and as framewire-view-VERSION.tgz.
import { execFileSync } from "node:child_process";
import { copyFile, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { build } from "esbuild";
import { common, decoderNotices, root } from "./bundling.mjs";

const outdir = resolve(process.argv[2] ?? join(root, "dist"));
const folder = join(outdir, "framewire-view");

async function writeModule() {
  const embed = async (entry) => {
    const { outputFiles } = await build({ ...common, entryPoints: [entry], format: "iife", write: false });
    return JSON.stringify(outputFiles[0].text);
  };
  await build({
    ...common,
    entryPoints: ["src/index.ts"],
    outfile: join(folder, "index.js"),
    format: "esm",
    define: { WORKER_SOURCE: await embed("src/worker/main.ts"), WORKLET_SOURCE: await embed("src/sound/worklet.ts") },
    // A server that renders pages has no HTMLElement.
    banner: { js: `${(await decoderNotices()).js}\nconst HTMLElement = globalThis.HTMLElement ?? Object;` },
  });
}

// These files refer only to each other, so together they need no imports.
async function writeTypes() {
  const all = join(folder, "all");
  const flags = ["--noEmit", "false", "--declaration", "--emitDeclarationOnly", "--stripInternal", "--rootDir", "src"];
  execFileSync("npx", ["--no", "--", "tsc", ...flags, "--outDir", all], { cwd: root, stdio: "inherit" });
  const files = ["element/view", "state", "control", "channels", "files"].map((name) =>
    readFile(join(all, `${name}.d.ts`), "utf8"),
  );
  const types = (await Promise.all(files)).join("").replace(/^(import .*|export \{\});\n/gm, "");
  await writeFile(join(folder, "index.d.ts"), `${types}export {};\n`);
  await rm(all, { recursive: true });
}

async function writeManifest() {
  const { version, license } = JSON.parse(await readFile(join(root, "package.json"), "utf8"));
  const manifest = {
    name: "framewire-view",
    version,
    description: "<framewire-view>, an element that shows a desktop from a framewire relay, live",
    license,
    type: "module",
    types: "./index.d.ts",
    main: "./index.js",
    exports: {
      ".": { types: "./index.d.ts", default: "./index.js" },
      "./index.js": "./index.js",
      "./package.json": "./package.json",
    },
    sideEffects: true,
  };
  await writeFile(join(folder, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
}

await rm(folder, { recursive: true, force: true });
await mkdir(folder, { recursive: true });
await Promise.all([
  writeModule(),
  writeTypes(),
  writeManifest(),
  ...["README.md", "../LICENSE-MIT", "../LICENSE-APACHE"].map((file) =>
    copyFile(join(root, file), join(folder, basename(file))),
  ),
]);
execFileSync("npm", ["pack", "--silent", "--pack-destination", outdir], { cwd: folder, stdio: "inherit" });
