import { X } from "lucide-react";
import { useState, useSyncExternalStore } from "react";
import { messageOf } from "../api/client";
import { IconButton, type Tone } from "./controls";
import { Notice } from "./states";

const SHOWN_MS = 4000;

let toasts: { text: string; tone: Tone }[] = [];
const listeners = new Set<() => void>();

function show(next: typeof toasts): void {
  toasts = next.slice(-3);
  listeners.forEach((notify) => notify());
}

function dismiss(text: string): void {
  show(toasts.filter((other) => other.text !== text));
}

/** Good news goes by itself; an error stays until it is dismissed. */
export function toast(text: string, tone: Tone = "good"): void {
  show([...toasts.filter((other) => other.text !== text), { text, tone }]);
  if (tone === "good") setTimeout(() => dismiss(text), SHOWN_MS);
}

/** Lets a command run, and tells the user if it fails. */
export function attempt(work: Promise<unknown>): void {
  work.catch((error: unknown) => toast(messageOf(error), "bad"));
}

/** As `attempt`, for a control that shows that it is busy. */
export function useAction(): [boolean, (work: () => Promise<unknown>) => void] {
  const [busy, setBusy] = useState(false);
  const run = (work: () => Promise<unknown>) => {
    setBusy(true);
    attempt(work().finally(() => setBusy(false)));
  };
  return [busy, run];
}

function subscribe(notify: () => void): () => void {
  listeners.add(notify);
  return () => listeners.delete(notify);
}

export function Toasts() {
  return (
    <div className="toasts" aria-live="polite">
      {useSyncExternalStore(subscribe, () => toasts).map(({ text, tone }) => (
        <Notice key={text} tone={tone} actions={<IconButton label="Dismiss" icon={X} onClick={() => dismiss(text)} />}>
          {text}
        </Notice>
      ))}
    </div>
  );
}
