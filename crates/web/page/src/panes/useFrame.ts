import { useEffect, useEffectEvent, useRef, useState } from "react";
import type { Picked } from "../api/types";

type Command = { escrow: "back" | "forward" } | { escrow: "pick"; on: boolean };

function fields(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
}

function short(value: unknown): string {
  return typeof value === "string" ? value.slice(0, 500) : "";
}

function readPicked(value: unknown): Picked {
  const { tag, text, selector, location } = fields(value);
  const { path, line, column } = fields(location);
  const number = (value: unknown) => (typeof value === "number" && value >= 1 && value < 1e9 ? Math.floor(value) : 1);
  const place = short(path) ? { path: short(path), line: number(line), column: number(column) } : null;
  return { tag: short(tag), text: short(text), selector: short(selector), location: place };
}

/** Talks to the script that the proxy puts into the previewed page. The app can say anything in its name. */
export function useFrame(origin: string | null, onPicked: (picked: Picked) => void) {
  const frame = useRef<HTMLIFrameElement>(null);
  const [path, setPath] = useState("/");
  const [picking, setPicking] = useState(false);
  const post = (command: Command) => {
    if (origin) frame.current?.contentWindow?.postMessage(command, origin);
  };
  const pick = (on: boolean) => {
    setPicking(on);
    post({ escrow: "pick", on });
  };
  const onMessage = useEffectEvent((event: MessageEvent<unknown>) => {
    if (event.source !== frame.current?.contentWindow || event.origin !== origin) return;
    const message = fields(event.data);
    if (message.escrow === "location") {
      if (short(message.path).startsWith("/")) setPath(short(message.path));
      if (picking) post({ escrow: "pick", on: true });
    } else if (picking && (message.escrow === "picked" || message.escrow === "pick-cancelled")) {
      pick(false);
      if (message.escrow === "picked") onPicked(readPicked(message.picked));
    }
  });
  const onKeyDown = useEffectEvent((event: KeyboardEvent) => picking && event.key === "Escape" && pick(false));
  useEffect(() => {
    const listening = new AbortController();
    addEventListener("message", (event) => onMessage(event), { signal: listening.signal });
    addEventListener("keydown", (event) => onKeyDown(event), { signal: listening.signal });
    return () => listening.abort();
  }, []);
  return { frame, path, setPath, picking, pick, post };
}
