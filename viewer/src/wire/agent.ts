/** The built-in channels through which the page follows an agent, and operates a browser. */

import type { Participant } from "../control.ts";
import { begin, parse, record } from "./builtin.ts";
import { type Bytes, Writer } from "./bytes.ts";
import { readParticipant } from "./control.ts";
import type { Fields } from "./fields.ts";

export const BROWSER = "framewire.browser";
export const OPERATE = "framewire.operate";
export const HELP = "framewire.help";
export const OUTPUT = "framewire.output";
export const COMMANDS = "framewire.commands";

export interface Tab {
  readonly id: number;
  readonly title: string;
  readonly url: string;
  readonly isActive: boolean;
  readonly isLoading: boolean;
}

export interface BrowserState {
  readonly tabs: readonly Tab[];
  /** `isVisible` is whether the picture shows it. */
  readonly dialog: { readonly kind: string; readonly message: string; readonly isVisible: boolean } | null;
}

const readBrowser = (f: Fields): BrowserState => ({
  tabs: f.records((t) => ({ id: t.uint(), title: t.text(), url: t.text(), isActive: t.bool(), isLoading: t.bool() })),
  dialog: f.optional((d) => ({ kind: d.text(), message: d.text(), isVisible: d.bool() })),
});

export const parseBrowser = (payload: Bytes) => parse(payload, (f) => f.record(readBrowser));

/** Numbered from 1 on the wire. */
const BROWSER_ACTIONS = [
  "navigate",
  "new",
  "switch",
  "close",
  "back",
  "forward",
  "reload",
  "accept",
  "dismiss",
] as const;
export type BrowserAction = (typeof BROWSER_ACTIONS)[number];

/** With a request id of 0, a failure comes as a refusal. A `tab` of 0 is the active one. */
export function encodeBrowse(action: BrowserAction, tab: number, text: string): Bytes {
  const call = begin(9)
    .uint(BROWSER_ACTIONS.indexOf(action) + 1)
    .uint(tab)
    .text(text);
  return new Writer().uint(0).bytes(call.finish()).finish();
}

export interface HelpRequest {
  readonly number: number;
  readonly by: Participant;
  readonly text: string;
  readonly isDeclined: boolean;
}

const readHelp = (f: Fields): HelpRequest => ({
  number: f.uint(),
  by: f.record(readParticipant),
  text: f.text(),
  isDeclined: f.bool(),
});

export const parseHelp = (payload: Bytes) => parse(payload, (f) => f.optional(readHelp));

export const encodeDecline = (number: number) => record(begin(3).uint(number));

/** The end of a command's output. `number` is that of its activity. */
export interface CommandOutput {
  readonly number: number;
  readonly isCut: boolean;
  readonly data: Bytes;
}

export function parseOutputs(payload: Bytes): CommandOutput[] {
  const outputs: CommandOutput[] = [];
  parse(payload, (f) => {
    while (f.remaining > 0) outputs.push(f.record((o) => ({ number: o.uint(), isCut: o.bool(), data: o.bytes() })));
  });
  return outputs;
}
