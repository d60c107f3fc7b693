// Drives a real browser for the end-to-end tests: `node driver.mjs BROWSER [DEVTOOLS_PORT]`.
// Each line on stdin is a JSON array of a command's name and its arguments; each line on stdout is its answer.

import { execFileSync } from "node:child_process";
import { createInterface } from "node:readline";
import axe from "axe-core";
import puppeteer from "puppeteer-core";

const onPath = (...names) =>
  execFileSync("sh", ["-c", names.map((name) => `command -v ${name}`).join(" || ")], { encoding: "utf8" }).trim();

const QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"];
const LAUNCHERS = {
  chromium: () => ({
    executablePath: process.env.CHROMIUM ?? onPath("chromium", "chromium-browser"),
    args: process.getuid?.() === 0 ? [...QUIET, "--no-sandbox"] : QUIET,
    // DevTools would keep 200 MB of responses in the tab, whose memory is measured.
    networkEnabled: false,
    ignoreDefaultArgs: ["--mute-audio"],
  }),
  // On the X display that the environment names, without its own bars.
  "windowed-chromium": () => {
    const headless = LAUNCHERS.chromium();
    const ignoreDefaultArgs = [...headless.ignoreDefaultArgs, "--enable-automation"];
    const args = [...headless.args, "--kiosk", "--test-type", "--window-position=0,0", "--window-size=1280,720"];
    return { ...headless, headless: false, args, ignoreDefaultArgs };
  },
  firefox: () => ({ browser: "firefox", executablePath: process.env.FIREFOX ?? onPath("firefox-esr", "firefox") }),
  "windowed-firefox": () => ({ ...LAUNCHERS.firefox(), headless: false }),
  "private-firefox": () => ({ ...LAUNCHERS.firefox(), extraPrefsFirefox: { "privacy.resistFingerprinting": true } }),
  "android-chromium": () => {
    const desktop = LAUNCHERS.chromium();
    const agent = "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/150.0.0.0 Mobile Safari/537.36";
    return { ...desktop, args: [...desktop.args, `--user-agent=${agent}`] };
  },
};

// Accepts the relay's self-signed certificate, as a user would at the browser's warning.
const browser = await puppeteer.launch({
  ...LAUNCHERS[process.argv[2]](),
  acceptInsecureCerts: true,
  debuggingPort: Number(process.argv[3] ?? 0),
});
const pages = [];
const sessions = [];

async function canvasPng() {
  const image = await document.getElementById("view").snapshot();
  const canvas = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas.toDataURL().split(",")[1];
}

const commands = {
  async open(url, viewport) {
    const page = await browser.newPage();
    await page.setViewport(viewport);
    await page.goto(url);
    return pages.push(page) - 1;
  },
  reload: async (tab) => void (await pages[tab].reload()),
  close: (tab) => pages[tab].close(),
  front: (tab) => pages[tab].bringToFront(),
  evaluate: (tab, script) => pages[tab].evaluate(script),
  canvas: (tab) => pages[tab].evaluate(canvasPng),
  press: (tab, key) => pages[tab].keyboard.press(key),
  async chord(tab, keys) {
    for (const key of keys) await pages[tab].keyboard.down(key);
    for (const key of keys.toReversed()) await pages[tab].keyboard.up(key);
  },
  followLink: async (tab) =>
    void (await Promise.all([pages[tab].waitForNavigation(), pages[tab].keyboard.press("Enter")])),
  doubleClick: (tab, [x, y]) => pages[tab].mouse.click(x, y, { count: 2 }),
  resize: (tab, viewport) => pages[tab].setViewport(viewport),
  type: (tab, text) => pages[tab].keyboard.type(text),
  async devtools(tab, method, calls) {
    sessions[tab] ??= await pages[tab].createCDPSession();
    await Promise.all(calls.map((params) => sessions[tab].send(method, params)));
  },
  clickAt: (tab, [x, y]) => pages[tab].mouse.click(x, y),
  moveMouse: (tab, [x, y]) => pages[tab].mouse.move(x, y),
  // `evaluate` counts as a user's gesture in Chromium, which lifts the rules for autoplay and the clipboard.
  async evaluateWithoutGesture(tab, expression) {
    sessions[tab] ??= await pages[tab].createCDPSession();
    return (await sessions[tab].send("Runtime.evaluate", { expression, returnByValue: true })).result.value;
  },
  async axe(tab) {
    await pages[tab].evaluate(axe.source);
    const { violations } = await pages[tab].evaluate("axe.run()");
    return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.target} ${node.failureSummary}`));
  },
  screenshot: (tab) => pages[tab].screenshot({ encoding: "base64" }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...values] = JSON.parse(line);
  const answer = await commands[name](...values).then(
    (value) => ({ value }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify(answer));
}
await browser.close();
