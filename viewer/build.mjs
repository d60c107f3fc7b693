// Usage: node build.mjs [OUTDIR]. Writes the files that the relay serves.
import { copyFile, mkdir, readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL(".", import.meta.url));
const outdir = resolve(process.argv[2] ?? join(root, "dist"));
const options = { absWorkingDir: root, outdir, bundle: true, minify: true, target: "es2022", logLevel: "warning" };
// The worker carries zstd, whose licence asks that its notice travels with it.
const banner = { js: `/*!\n${await readFile(join(root, "node_modules/zstddec/LICENSE"), "utf8")}*/` };

await mkdir(outdir, { recursive: true });
await Promise.all([
  build({ ...options, entryPoints: { page: "src/page/main.ts", group: "src/page/group.ts" }, format: "esm" }),
  build({ ...options, entryPoints: { page: "src/page/page.css" } }),
  build({ ...options, entryPoints: { worker: "src/worker/main.ts" }, format: "iife", banner }),
  ...["index.html", "group.html", "icon.svg"].map((name) => copyFile(join(root, "src/page", name), join(outdir, name))),
]);
