/**
 * The secret that restores a user's control, or a guest's admission, after a reload. It is stored only between unloading
 * and reloading the page, so that a duplicated tab does not inherit it.
 */

import type { Link } from "../link.ts";

const storageKey = ({ base, node }: Link) => `framewire.session.${base}/${node}`;

/** Removes and returns the key saved for this node, or generates a new key. */
export function takeSessionKey(link: Link): string {
  try {
    const saved = sessionStorage.getItem(storageKey(link));
    sessionStorage.removeItem(storageKey(link));
    if (saved) return saved;
  } catch {
    // Without storage, the user has to take control again.
  }
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

export function saveSessionKey(link: Link, key: string): void {
  try {
    sessionStorage.setItem(storageKey(link), key);
  } catch {
    // Without storage, the user has to take control again.
  }
}
