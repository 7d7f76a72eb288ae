import { useMemo, useSyncExternalStore } from "react";

/** The screen is in the address's fragment, as `#/app/ID?pane=code`, so a reload or a second tab shows the same. */
export interface Route {
  path: string[];
  query: URLSearchParams;
}

function parse(hash: string): Route {
  const [path = "", ...query] = hash.slice(1).split("?");
  return { path: path.split("/").filter(Boolean), query: new URLSearchParams(query.join("?")) };
}

/** A render must not see a new address before its event, or a screen that is leaving would act on the next one's. */
let announced = location.hash;
addEventListener("hashchange", () => (announced = location.hash));

function subscribe(notify: () => void): () => void {
  addEventListener("hashchange", notify);
  return () => removeEventListener("hashchange", notify);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => announced);
  return useMemo(() => parse(hash), [hash]);
}

let beforeSettings = "#/";
addEventListener("hashchange", ({ oldURL }) => {
  const { hash } = new URL(oldURL);
  if (!hash.startsWith("#/settings")) beforeSettings = hash || "#/";
});

/** Where the user was before they opened the settings. */
export function wayBack(): string {
  return beforeSettings;
}

export function go(hash: string): void {
  location.hash = hash;
}

/** Changes some of the current screen's parameters, without a new entry in the history. */
export function setQuery(changes: Record<string, string | undefined>): void {
  const { path, query } = parse(location.hash);
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) query.delete(name);
    else query.set(name, value);
  }
  location.replace(`#/${path.join("/")}?${query.toString()}`);
}
