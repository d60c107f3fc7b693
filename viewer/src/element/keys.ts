/** Translates browser key events into input for the remote machine. */

import { type Input, Modifier } from "../control.ts";

type WithModifiers = Pick<KeyboardEvent, "shiftKey" | "ctrlKey" | "altKey" | "metaKey" | "getModifierState">;
export type KeyEventFields = WithModifiers & Pick<KeyboardEvent, "key" | "code">;

export const IS_APPLE = /Mac|iPhone|iPad/.test(globalThis.navigator?.platform ?? "");
/** Keys that only serve to compose characters locally. */
const LOCAL_KEYS = new Set([
  "AltGraph",
  "CapsLock",
  "NumLock",
  "Compose",
  "Fn",
  "FnLock",
  "Dead",
  "Process",
  "Unidentified",
]);
const MODIFIER_KEYS = new Set(["Shift", "Control", "Alt", "Meta"]);
/** A character takes at most four bytes, and a text input at most 4,096. */
const MAX_TEXT_CHARACTERS = 1024;

export const isCharacter = (key: string) => [...key].length === 1;

export const isModifierKey = (key: string) => MODIFIER_KEYS.has(key);

export function modifiersOf(event: WithModifiers, makesCharacter = false): number {
  const bits = (isDown: boolean, bit: number) => (isDown ? bit : 0);
  const others = bits(event.shiftKey, Modifier.shift) | bits(event.metaKey, Modifier.meta);
  return makesCharacter ? others : others | bits(event.ctrlKey, Modifier.control) | bits(event.altKey, Modifier.alt);
}

/** Windows reports AltGr as Control and Alt. On a Mac, Option acts as AltGr. */
function makesCharacter(event: KeyEventFields, isApple: boolean): boolean {
  if (!isCharacter(event.key) && event.key !== "Alt" && !LOCAL_KEYS.has(event.key)) return false;
  return isApple
    ? event.altKey && !event.ctrlKey && !event.metaKey
    : event.getModifierState("AltGraph") && event.ctrlKey === event.altKey;
}

/** Every event carries the modifier state, because the system swallows some modifier key events. */
export function keyInputs(event: KeyEventFields, isDown: boolean, isApple = IS_APPLE): Input[] {
  const { key, code } = event;
  const isLocal = makesCharacter(event, isApple);
  const modifiers: Input = { type: "modifiers", held: modifiersOf(event, isLocal) };
  const stroke = (isDown: boolean): Input => ({ type: "key", key, code, isDown });
  // A key that was pressed before Command and released under it gets no key-up either.
  if (!isDown && isApple && key === "Meta") return [stroke(false), { type: "release-all" }, modifiers];
  if (!isDown) return [stroke(false), modifiers];
  if (LOCAL_KEYS.has(key) || (isLocal && key === "Alt")) return [modifiers];
  if (isModifierKey(key)) return [stroke(true), modifiers];
  // Under Command, Mac browsers send no key-up. A phone's keyboard may give no `code` to match a key-up by.
  return (isApple && event.metaKey) || !code ? [modifiers, stroke(true), stroke(false)] : [modifiers, stroke(true)];
}

export function tap(key: string): Input[] {
  return [true, false].map((isDown) => ({ type: "key", key, code: key, isDown }));
}

export function textInputs(text: string): Input[] {
  const characters = [...text];
  return Array.from({ length: Math.ceil(characters.length / MAX_TEXT_CHARACTERS) }, (_, part) => ({
    type: "text",
    text: characters.slice(part * MAX_TEXT_CHARACTERS, (part + 1) * MAX_TEXT_CHARACTERS).join(""),
  }));
}

/** Turns text that was just typed into `after`, by deleting as little as possible from its end. */
export function revisionInputs(before: string, after: string): Input[] {
  const [old, next] = [[...before], [...after]];
  let kept = 0;
  while (kept < old.length && old[kept] === next[kept]) kept++;
  return [...old.slice(kept).flatMap(() => tap("Backspace")), ...textInputs(next.slice(kept).join(""))];
}

/** Whether the event is Ctrl (Command on a Mac) with one of these letters, under any keyboard layout. */
export function isChord(event: KeyEventFields, letters: string, isApple = IS_APPLE): boolean {
  const letter = /^[a-z]$/i.test(event.key) ? event.key : event.code.replace(/^Key/, "");
  return (
    (isApple ? event.metaKey : event.ctrlKey) &&
    !event.altKey &&
    letter.length === 1 &&
    letters.includes(letter.toLowerCase())
  );
}
