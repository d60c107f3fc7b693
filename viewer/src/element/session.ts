/**
 * The secret by which a person gets control back after a reload. It is stored only between leaving the page and loading it
 * again, so that a duplicated tab does not have it too.
 */

import type { Link } from "../link.ts";

const storageKey = ({ base, node }: Link) => `framewire.session.${base}/${node}`;

/** The one that was saved for this node, or else a new one. */
export function takeSessionKey(link: Link): string {
  try {
    const saved = sessionStorage.getItem(storageKey(link));
    sessionStorage.removeItem(storageKey(link));
    if (saved) return saved;
  } catch {
    // Without storage, the person takes control again by hand.
  }
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

export function saveSessionKey(link: Link, key: string): void {
  try {
    sessionStorage.setItem(storageKey(link), key);
  } catch {
    // As above.
  }
}
