// Shared by build.mjs and pack.mjs.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const WASM_HEADER_LENGTH = 8;
const WASM_CUSTOM_SECTION = 0;

/** Custom sections hold only names and debug information. */
function withoutCustomSections(wasm) {
  const kept = [wasm.subarray(0, WASM_HEADER_LENGTH)];
  let start = WASM_HEADER_LENGTH;
  while (start < wasm.length) {
    // A section is an id byte, a LEB128 size and the content.
    let position = start + 1;
    let size = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = wasm[position++];
      size |= (byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    if (wasm[start] !== WASM_CUSTOM_SECTION) kept.push(wasm.subarray(start, position + size));
    start = position + size;
  }
  return Buffer.concat(kept);
}

const embedWasm = {
  name: "embed-wasm",
  setup(build) {
    build.onLoad({ filter: /\.wasm$/ }, async ({ path }) => ({
      contents: withoutCustomSections(await readFile(path)),
      loader: "binary",
    }));
  },
};

export const root = fileURLToPath(new URL(".", import.meta.url));
export const common = {
  absWorkingDir: root,
  bundle: true,
  minify: true,
  target: "es2022",
  logLevel: "warning",
  plugins: [embedWasm],
};

const readLicence = (path) => readFile(join(root, "node_modules", path), "utf8");

function banner(texts) {
  const comment = `/*!\n${texts.join("\n")}*/`;
  return { js: comment, css: comment };
}

/** The packages' licences require their notices in every bundle that contains them. */
export async function notices(...packages) {
  return banner(await Promise.all(packages.map((name) => readLicence(`${name}/LICENSE`))));
}

/** For a bundle with the decoders. Two of their licences are named only in a package.json and in a source file. */
export async function decoderNotices() {
  return banner([
    "Contains @tootallnate/zstd-wasm (https://github.com/TooTallNate/switch-tools), under the MIT licence.\n",
    await readLicence("@tootallnate/zstd-wasm/c/ZSTD-LICENSE"),
    "Contains the decoder of jpeg-js, copyright 2011 notmasteryet, under the Apache License, Version 2.0.\n",
    await readLicence("jpeg-js/LICENSE"),
  ]);
}
