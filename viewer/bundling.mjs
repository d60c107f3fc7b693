// What build.mjs and pack.mjs share.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL(".", import.meta.url));
export const common = { absWorkingDir: root, bundle: true, minify: true, target: "es2022", logLevel: "warning" };

// These packages' licences ask that their notices travel with them.
export async function notices(...packages) {
  const texts = await Promise.all(
    packages.map((name) => readFile(join(root, "node_modules", name, "LICENSE"), "utf8")),
  );
  const comment = `/*!\n${texts.join("\n")}*/`;
  return { js: comment, css: comment };
}
