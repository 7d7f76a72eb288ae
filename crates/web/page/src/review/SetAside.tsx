import { Archive } from "lucide-react";
import { createContext, type ReactNode, use, useState } from "react";
import { messageOf, sentence, useQuery } from "../api/client";
import type { Aside, Outcome } from "../api/types";
import { useApp } from "../app/context";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Some } from "../ui/Some";
import { Notice } from "../ui/states";
import { useSettle } from "./useSettle";

const SIDES = [
  { value: "mine", label: "Keep my version", hint: "Where both have changed, the set-aside version is thrown away. The rest is added." },
  { value: "turn", label: "Use the set-aside version", hint: "Where both have changed, it replaces yours." },
] as const;

/** Whether the chat has a turn at work. Each turn may take over what an earlier one set aside. */
export const ChatIsRunning = createContext(false);

export function AsideList({ title, aside, children }: { title: string; aside: Aside[]; children?: ReactNode }) {
  if (aside.length === 0) return null;
  return (
    <div className="aside" role="group" aria-label={title}>
      <strong className="row"><Archive aria-hidden />{title}</strong>
      {aside.map(({ why, paths }) => (
        <div key={why}>
          <Some items={paths} first={5}>{(shown) => <ul>{shown.map((path) => <li key={path}><code>{path}</code></li>)}</ul>}</Some>
          <p className="muted">Kept out of your app, because {why}.</p>
        </div>
      ))}
      {children}
    </div>
  );
}

function ChooseSide({ message, run, onClose }: { message: string; run: (keep: "mine" | "turn") => Promise<unknown>; onClose: () => void }) {
  const [keep, setKeep] = useState<"mine" | "turn">("mine");
  return (
    <Dialog title="Your version has changed" onClose={onClose} confirm={{ label: "Continue", danger: keep === "turn", run: () => run(keep) }}>
      <Notice tone="warn">{sentence(message)}</Notice>
      <div className="options" role="radiogroup" aria-label="Which version stays">
        {SIDES.map(({ value, label, hint }) => (
          <label key={value}>
            <input type="radio" name="side" checked={keep === value} onChange={() => setKeep(value)} />
            <span>{label}<small>{hint}</small></span>
          </label>
        ))}
      </div>
    </Dialog>
  );
}

function Waiting({ outcome }: { outcome: Outcome }) {
  const { app, live } = useApp();
  const { turn } = outcome;
  const isRunning = use(ChatIsRunning);
  const aside = useQuery("turn_set_aside", { app, turn }, `${live.files} ${isRunning} ${outcome.state}`);
  const settle = useSettle(turn);
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<string>();
  const [conflict, setConflict] = useState<string>();
  const [discarding, setDiscarding] = useState(false);
  const add = async () => {
    setBusy(true);
    setError(undefined);
    try {
      const settled = await settle({ type: "apply_set_aside", keep: null });
      if (settled.type === "conflict") setConflict(settled.message);
    } catch (failure) {
      setError(messageOf(failure));
    }
    setBusy(false);
    aside.reload();
  };
  const choose = async (keep: "mine" | "turn") => {
    const settled = await settle({ type: "apply_set_aside", keep });
    if (settled.type === "conflict") throw new Error(sentence(settled.message));
    aside.reload();
  };
  if (aside.error) return <Notice tone="warn" actions={<Button onClick={aside.reload}>Try again</Button>}>{aside.error}</Notice>;
  return (
    <AsideList title="Set aside" aside={aside.data ?? []}>
      {error && <Notice tone="bad">{error}</Notice>}
      <div className="row end">
        <Button look="quiet" disabled={busy || isRunning} onClick={() => setDiscarding(true)}>Discard</Button>
        <Button busy={busy} disabled={isRunning} onClick={() => void add()}>Add to my app</Button>
      </div>
      {conflict && <ChooseSide message={conflict} run={choose} onClose={() => setConflict(undefined)} />}
      {discarding && (
        <Dialog title="Discard what is set aside?" onClose={() => setDiscarding(false)} confirm={{ label: "Discard", danger: true, run: () => settle({ type: "discard_set_aside" }) }}>
          <p>It cannot be brought back. Your app stays as it is.</p>
        </Dialog>
      )}
    </AsideList>
  );
}

/** What a finished turn made and did not land, with the person's say over it. */
export function SetAside({ outcome }: { outcome: Outcome }) {
  return outcome.has_set_aside && outcome.state !== "held" && <Waiting outcome={outcome} />;
}
