/** What a browser's key events mean for the other machine. */

import { type Input, Modifier } from "../control.ts";

type WithModifiers = Pick<KeyboardEvent, "shiftKey" | "ctrlKey" | "altKey" | "metaKey" | "getModifierState">;
export type KeyFacts = WithModifiers & Pick<KeyboardEvent, "key" | "code">;

export const IS_APPLE = /Mac|iPhone|iPad/.test(globalThis.navigator?.platform ?? "");
/** They only help to make characters here. */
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
/** In characters, which take at most four bytes of the 4,096. */
const LONGEST_TEXT = 1024;

export const isCharacter = (key: string) => [...key].length === 1;

export function modifiersOf(event: WithModifiers, makesCharacter = false): number {
  const bits = (isDown: boolean, bit: number) => (isDown ? bit : 0);
  const others = bits(event.shiftKey, Modifier.shift) | bits(event.metaKey, Modifier.meta);
  return makesCharacter ? others : others | bits(event.ctrlKey, Modifier.control) | bits(event.altKey, Modifier.alt);
}

/** Windows reports AltGr as Control and Alt, and on a Mac, Option does its work. */
function makesCharacter(event: KeyFacts, isApple: boolean): boolean {
  if (!isCharacter(event.key) && event.key !== "Alt" && !LOCAL_KEYS.has(event.key)) return false;
  return isApple
    ? event.altKey && !event.ctrlKey && !event.metaKey
    : event.getModifierState("AltGraph") && event.ctrlKey === event.altKey;
}

/** The modifiers go with every event, since the system swallows some of their own. */
export function keyInputs(event: KeyFacts, isDown: boolean, isApple = IS_APPLE): Input[] {
  const { key, code } = event;
  const isLocal = makesCharacter(event, isApple);
  const modifiers: Input = { type: "modifiers", held: modifiersOf(event, isLocal) };
  const stroke = (isDown: boolean): Input => ({ type: "key", key, code, isDown });
  // A key that was down before Command, and let go under it, has had no key-up either.
  if (!isDown && isApple && key === "Meta") return [stroke(false), { type: "release-all" }, modifiers];
  if (!isDown) return [stroke(false), modifiers];
  if (LOCAL_KEYS.has(key) || (isLocal && key === "Alt")) return [modifiers];
  if (MODIFIER_KEYS.has(key)) return [stroke(true), modifiers];
  // Under Command, a Mac's browsers send no key-up. A phone's keyboard may name no place to match one by.
  return (isApple && event.metaKey) || !code ? [modifiers, stroke(true), stroke(false)] : [modifiers, stroke(true)];
}

export function tap(key: string): Input[] {
  return [true, false].map((isDown) => ({ type: "key", key, code: key, isDown }));
}

export function textInputs(text: string): Input[] {
  const characters = [...text];
  return Array.from({ length: Math.ceil(characters.length / LONGEST_TEXT) }, (_, part) => ({
    type: "text",
    text: characters.slice(part * LONGEST_TEXT, (part + 1) * LONGEST_TEXT).join(""),
  }));
}

/** Whether it is the system's chord with one of these letters, under any layout. */
export function isChord(event: KeyFacts, letters: string, isApple = IS_APPLE): boolean {
  const letter = /^[a-z]$/i.test(event.key) ? event.key : event.code.replace(/^Key/, "");
  return (
    (isApple ? event.metaKey : event.ctrlKey) &&
    !event.altKey &&
    letter.length === 1 &&
    letters.includes(letter.toLowerCase())
  );
}
