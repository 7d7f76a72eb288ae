import { CircleCheck, CirclePause, CircleX, Redo2, Undo2 } from "lucide-react";
import { useState } from "react";
import { call, sentence, useQuery } from "../api/client";
import type { Outcome, RowsChoice } from "../api/types";
import { useApp } from "../app/context";
import { dollars } from "../format";
import { NewerRows } from "../data/NewerRows";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Loaded, Notice } from "../ui/states";
import { useAction } from "../ui/toasts";
import { changed, TurnChanges } from "./effects";

function Changes({ turn, onClose }: { turn: string; onClose: () => void }) {
  const review = useQuery("review_turn", { app: useApp().app, turn });
  return (
    <Dialog wide title="Changes in this step" onClose={onClose}>
      <Loaded query={review}>{(reviewed) => <TurnChanges {...reviewed} />}</Loaded>
    </Dialog>
  );
}

export function OutcomeRow({ outcome }: { outcome: Outcome }) {
  const { app, chat } = useApp();
  const [busy, run] = useAction();
  const [looking, setLooking] = useState(false);
  const [warning, setWarning] = useState<string | null>(null);
  const { turn, state } = outcome;
  switch (state) {
    case "running":
    case "unchanged":
      return null;
    case "failed":
      return <Notice tone={outcome.reason === "aborted" ? "neutral" : "bad"}>{sentence(outcome.message ?? "It did not finish.")} Your app is unchanged.</Notice>;
    case "held":
      return <p className="outcome held"><CirclePause aria-hidden />Held for your review</p>;
    case "discarded":
      return <p className="outcome"><CircleX aria-hidden />Discarded. Your app is unchanged.</p>;
    case "applied":
    case "undone": {
      const applied = state === "applied";
      const [way, label] = applied ? (["undo", "Undo"] as const) : (["redo", "Redo"] as const);
      const reverse = (rows: RowsChoice) => call("settle_turn", { app, chat, turn, verdict: { type: "reverse", way, rows } });
      const begin = async () => {
        const due = await call("turn_warning", { app, turn, way });
        if (due) setWarning(due);
        else await reverse("ask");
      };
      return (
        <div className={`outcome ${state}`}>
          {applied ? <CircleCheck aria-hidden /> : <Undo2 aria-hidden />}
          <span className="grow">
            {applied ? "Applied to " : "Undone in "}
            <button type="button" className="link" onClick={() => setLooking(true)}>{changed(outcome) || "0 files"}</button>
            {!!outcome.cost_usd && ` · ${dollars(outcome.cost_usd)}`}
          </span>
          <Button look="quiet" icon={applied ? Undo2 : Redo2} busy={busy} onClick={() => run(begin)}>{label}</Button>
          {warning && <NewerRows title={`${label} this step?`} action={label} warning={warning} run={reverse} onClose={() => setWarning(null)} />}
          {looking && <Changes turn={turn} onClose={() => setLooking(false)} />}
        </div>
      );
    }
  }
}
