import { useState } from "react";

const PREFIX = "escrow.1.";

export function readStored<T>(key: string, fallback: T): T {
  try {
    const text = localStorage.getItem(PREFIX + key);
    return text === null ? fallback : (JSON.parse(text) as T);
  } catch {
    return fallback;
  }
}

export function writeStored<T>(key: string, value: T, fallback: T): void {
  try {
    if (value === fallback) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, JSON.stringify(value));
  } catch {
    // It then lasts only as long as the page.
  }
}

/** State that outlives a reload, where the browser has room for it. `key` must not change while mounted. */
export function useStored<T>(key: string, fallback: T): [T, (value: T) => void] {
  const [value, setValue] = useState(() => readStored(key, fallback));
  const store = (next: T) => {
    setValue(next);
    writeStored(key, next, fallback);
  };
  return [value, store];
}
