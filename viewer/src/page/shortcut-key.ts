/** The pressed key, in lower case. Under a non-Latin layout, the Latin letter at the key's position. */
export function shortcutOf({ key, code }: KeyboardEvent): string {
  return (/^[ -~]$/.test(key) ? key : code.replace(/^Key/, "")).toLowerCase();
}
