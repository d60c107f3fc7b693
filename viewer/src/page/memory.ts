/** Choices that outlast the page. A browser may refuse it its storage, and they then last until it is closed. */

/** The tab's own choice comes before the last one made in any tab. */
export function recall(key: string): string | null {
  try {
    return sessionStorage.getItem(`framewire.${key}`) ?? localStorage.getItem(`framewire.${key}`);
  } catch {
    return null;
  }
}

export function remember(key: string, choice: string): void {
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(`framewire.${key}`, choice);
  } catch {
    // It holds for this visit all the same.
  }
}

export function recallForTab(key: string): string | null {
  try {
    return sessionStorage.getItem(`framewire.${key}`);
  } catch {
    return null;
  }
}

export function rememberForTab(key: string, choice: string): void {
  try {
    sessionStorage.setItem(`framewire.${key}`, choice);
  } catch {
    // It holds for this visit all the same.
  }
}
