/** In lower case. Under a layout that is not Latin, it is the letter in the key's place. */
export function shortcutOf({ key, code }: KeyboardEvent): string {
  return (/^[ -~]$/.test(key) ? key : code.replace(/^Key/, "")).toLowerCase();
}
