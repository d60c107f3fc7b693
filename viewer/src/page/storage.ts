/** Settings that outlast the page. If the browser denies storage, they last until the page is closed. */

/** The tab's own setting takes precedence over the last one saved in any tab. */
export function loadSetting(key: string): string | null {
  try {
    return sessionStorage.getItem(`framewire.${key}`) ?? localStorage.getItem(`framewire.${key}`);
  } catch {
    return null;
  }
}

export function saveSetting(key: string, value: string): void {
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(`framewire.${key}`, value);
  } catch {
    // The setting still applies to this page load.
  }
}

export function loadTabSetting(key: string): string | null {
  try {
    return sessionStorage.getItem(`framewire.${key}`);
  } catch {
    return null;
  }
}

export function saveTabSetting(key: string, value: string): void {
  try {
    sessionStorage.setItem(`framewire.${key}`, value);
  } catch {
    // The setting still applies to this page load.
  }
}

/** The key of a setting that applies only to this page's node, which the path names. */
export function nodeKey(key: string): string {
  return `${key}.${location.pathname}`;
}
