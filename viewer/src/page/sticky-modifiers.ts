import { type Input, Modifier } from "../control.ts";
import { isModifierKey, textInputs } from "../element/keys.ts";

const ESCAPE = "\x1b";
const hold = (held: number): Input => ({ type: "modifiers", held });

/** What a terminal sends for the key that `text` starts with, under the modifiers. Null if `text` is not typing. */
function modifyTerminalKey(text: string, modifiers: number): string | null {
  const hasControl = (modifiers & Modifier.control) !== 0;
  const hasAlt = (modifiers & Modifier.alt) !== 0;
  if (text.length > 1 && text.startsWith(ESCAPE)) {
    // Other sequences are pastes, or reports of the mouse and the focus.
    const arrow = /^[[O]([A-D])$/.exec(text.slice(1));
    return arrow && `${ESCAPE}[1;${1 + (hasAlt ? 2 : 0) + (hasControl ? 4 : 0)}${arrow[1]}`;
  }
  const isControlCode = hasControl && /^[ @-_a-z]/.test(text);
  const key = isControlCode ? String.fromCharCode(text.charCodeAt(0) & 0x1f) + text.slice(1) : text;
  return hasAlt ? ESCAPE + key : key;
}

/** On-screen Ctrl and Alt, which stay down for the next key, character or click. */
export class StickyModifiers {
  /** `Modifier` bits. */
  latched = 0;
  /** The modifiers of a real keyboard. */
  private held = 0;

  constructor(private readonly onChange: () => void) {}

  set(latched: number): void {
    this.latched = latched;
    this.onChange();
  }

  apply(inputs: readonly Input[]): Input[] {
    const modified: Input[] = [];
    for (const input of inputs) {
      if (input.type === "modifiers") this.held = input.held;
      modified.push(...(this.latched ? this.modify(input) : [input]));
    }
    return modified;
  }

  private modify(input: Input): Input[] {
    if (input.type === "key" && input.isDown && !isModifierKey(input.key)) return this.chord(input.key, input.code);
    if (input.type === "text" && input.text) {
      const [first, ...rest] = input.text;
      return [...this.chord(first, ""), ...textInputs(rest.join(""))];
    }
    if (input.type === "button") {
      if (input.isDown) return [hold(this.held | this.latched), input];
      this.set(0);
      return [input, hold(this.held)];
    }
    if (input.type === "terminal-keys") {
      const text = modifyTerminalKey(new TextDecoder().decode(input.bytes), this.latched);
      if (text === null) return [input];
      this.set(0);
      return [{ type: "terminal-keys", bytes: new TextEncoder().encode(text) }];
    }
    return [input];
  }

  private chord(key: string, code: string): Input[] {
    const strokes = [true, false].map((isDown): Input => ({ type: "key", key, code, isDown }));
    const inputs = [hold(this.held | this.latched), ...strokes, hold(this.held)];
    this.set(0);
    return inputs;
  }
}
