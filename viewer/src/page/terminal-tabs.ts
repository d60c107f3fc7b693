import type { ChannelMessage } from "../channels.ts";
import type { Input, TerminalOutput } from "../control.ts";
import type { FramewireView } from "../element/view.ts";
import { hasChannel } from "../state.ts";
import {
  encodeTerminal,
  parseTerminalNames,
  parseTerminalOutput,
  TERMINALS,
  terminalChannel,
} from "../wire/builtin.ts";
import { byId, create } from "./dom.ts";
import { SnapshotJoiner } from "./follow.ts";
import { loadTabSetting, nodeKey, saveTabSetting } from "./storage.ts";

const MAIN = "main";
/** A paste is cut into messages of this size. */
const MAX_KEY_BYTES = 16 << 10;
const MAX_TYPE_AHEAD = 256;
const STEPS: Readonly<Record<string, number | undefined>> = { ArrowLeft: -1, ArrowRight: 1 };

function split(input: Input): Input[] {
  if (input.type !== "terminal-keys") return [input];
  return Array.from({ length: Math.ceil(input.bytes.length / MAX_KEY_BYTES) }, (_, part) => ({
    type: "terminal-keys",
    bytes: input.bytes.subarray(part * MAX_KEY_BYTES, (part + 1) * MAX_KEY_BYTES),
  }));
}

export interface TabEvents {
  output(output: TerminalOutput): void;
  /** Another terminal is shown from now on. Its first output draws it anew. */
  switched(): void;
  /** The user has chosen a terminal, and may want to type into it. */
  picked(): void;
}

/** The node's terminals, as tabs. Only the selected one is streamed. */
export class TerminalTabs {
  /** A name for each further terminal, which is empty while it is closed. Null until the node has sent them. */
  private names: readonly string[] | null = null;
  /** Stays through reconnections. The main terminal stands in while the node has none of this name. */
  private wanted = loadTabSetting(nodeKey("terminal")) ?? MAIN;
  private isVisible = false;
  private subscribed: string[] = [];
  /** The streamed terminal's channel, `MAIN` for the main terminal, or empty for none. */
  private source = "";
  /** The node has yet to answer the request for the wanted terminal. */
  private opening = false;
  private readonly joiner = new SnapshotJoiner();
  /** Input for the wanted terminal, while its channel is not known yet. */
  private typeAhead: Input[] = [];
  private readonly list = byId("tabs");

  constructor(
    private readonly view: FramewireView,
    private readonly events: TabEvents,
  ) {
    view.addEventListener("statechange", () => this.update());
    view.addEventListener("terminal", ({ detail }) => {
      if (this.source === MAIN) events.output(detail);
    });
    view.addEventListener("channelmessage", ({ detail }) => this.receive(detail));
    // The node sends no list after a request that it refuses.
    view.addEventListener("refused", () => {
      if (this.opening) this.select(MAIN);
    });
    this.list.addEventListener("keydown", (event) => this.onKeyDown(event));
    byId("close-terminal").addEventListener("click", () => view.send(TERMINALS, encodeTerminal.close(this.selected)));
    this.setUpDialog();
  }

  setVisible(isVisible: boolean): void {
    this.isVisible = isVisible;
    this.update();
  }

  send(input: Input): void {
    if (this.source === MAIN) this.view.sendInput([input]);
    else if (this.source) {
      this.view.noteInput([input]);
      for (const part of this.view.transformInput([input]).flatMap(split))
        this.view.send(this.source, encodeTerminal.input([part]));
    } else if (this.isVisible && this.typeAhead.length < MAX_TYPE_AHEAD) this.typeAhead.push(input);
  }

  private get open(): string[] {
    return [MAIN, ...(this.names ?? []).filter(Boolean)];
  }

  private get selected(): string {
    return this.open.includes(this.wanted) ? this.wanted : MAIN;
  }

  private receive(message: ChannelMessage): void {
    const { channel, data } = message;
    if (channel === TERMINALS) {
      this.names = parseTerminalNames(data);
      this.opening = false;
      this.update();
    }
    const whole = channel === this.source ? this.joiner.add(message) : null;
    for (const output of whole ? parseTerminalOutput(whole) : []) this.events.output(output);
  }

  private select(name: string, opening = false): void {
    this.opening = opening;
    this.typeAhead = [];
    this.wanted = name;
    saveTabSetting(nodeKey("terminal"), name);
    this.update();
  }

  private update(): void {
    const hasList = this.isVisible && hasChannel(this.view.state, TERMINALS);
    if (!hasList) this.names = null;
    const index = this.names?.indexOf(this.selected) ?? -1;
    let source = index < 0 ? MAIN : terminalChannel(index);
    // Keys that are meant for another terminal must not reach the main one while the list is on its way.
    if (!this.isVisible || (hasList && (this.opening || !this.names) && this.wanted !== MAIN)) source = "";
    const channels = [...(hasList ? [TERMINALS] : []), ...(source && source !== MAIN ? [source] : [])];
    const before = this.subscribed;
    const hasSwitched = source !== this.source;
    this.subscribed = channels;
    this.source = source;
    for (const name of before.filter((each) => !channels.includes(each))) this.view.unsubscribe(name);
    for (const name of channels.filter((each) => !before.includes(each))) this.view.subscribe(name);
    this.view.toggleAttribute("terminal", source === MAIN);
    if (hasSwitched) this.events.switched();
    const typed = source || !this.view.state.control.isMine ? this.typeAhead.splice(0) : [];
    if (source && source !== MAIN) for (const input of typed) this.send(input);
    this.render();
  }

  private render(): void {
    const { open, selected, list } = this;
    const { isMine } = this.view.state.control;
    byId("tab-bar").hidden = !this.names || (!isMine && open.length === 1);
    byId("new-terminal").hidden = !isMine || !this.names?.includes("");
    byId("close-terminal").hidden = !isMine || selected === MAIN;
    // Replacing the tabs would take the keyboard focus from them.
    if (JSON.stringify(open) !== JSON.stringify([...list.children].map((tab) => tab.textContent))) {
      list.replaceChildren(...open.map((name) => this.createTab(name)));
    }
    for (const tab of list.querySelectorAll("button")) {
      tab.ariaSelected = String(tab.textContent === selected);
      tab.tabIndex = tab.textContent === selected ? 0 : -1;
    }
  }

  private createTab(name: string): HTMLElement {
    const tab = create("button", { type: "button", role: "tab", textContent: name });
    tab.addEventListener("click", () => {
      this.select(name);
      this.events.picked();
    });
    return tab;
  }

  private onKeyDown({ key }: KeyboardEvent): void {
    const step = STEPS[key];
    if (!step) return;
    const { open } = this;
    this.select(open.at((open.indexOf(this.selected) + step) % open.length) ?? MAIN);
    this.list.querySelector<HTMLElement>("[aria-selected=true]")?.focus();
  }

  private setUpDialog(): void {
    const dialog = byId("terminal-dialog") as HTMLDialogElement;
    const field = byId("terminal-name") as HTMLInputElement;
    byId("new-terminal").addEventListener("click", () => {
      let number = 2;
      while (this.open.includes(String(number))) number++;
      field.value = String(number);
      dialog.showModal();
      field.select();
    });
    dialog.addEventListener("close", () => this.events.picked());
    // The event `close` comes a frame later, after the next keys.
    dialog.addEventListener("submit", (event) => {
      event.preventDefault();
      dialog.close();
      const name = field.value.trim();
      if (event.submitter?.getAttribute("value") === "open" && name) {
        this.view.send(TERMINALS, encodeTerminal.open(name));
        this.select(name, !this.open.includes(name));
      }
      this.events.picked();
    });
  }
}
