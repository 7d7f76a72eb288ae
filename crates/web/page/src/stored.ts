import { useState } from "react";

const PREFIX = "escrow.1.";

function read<T>(key: string, fallback: T): T {
  try {
    const text = localStorage.getItem(PREFIX + key);
    return text === null ? fallback : (JSON.parse(text) as T);
  } catch {
    return fallback;
  }
}

/** State that outlives a reload, where the browser has room for it. `key` must not change while mounted. */
export function useStored<T>(key: string, fallback: T): [T, (value: T) => void] {
  const [value, setValue] = useState(() => read(key, fallback));
  const store = (next: T) => {
    setValue(next);
    try {
      if (next === fallback) localStorage.removeItem(PREFIX + key);
      else localStorage.setItem(PREFIX + key, JSON.stringify(next));
    } catch {
      // It then lasts only as long as the page.
    }
  };
  return [value, store];
}
