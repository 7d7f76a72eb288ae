import { CircleCheck, CirclePause, CircleX, Redo2, Undo2 } from "lucide-react";
import { useState } from "react";
import { call, sentence, useQuery } from "../api/client";
import type { Outcome } from "../api/types";
import { useApp } from "../app/context";
import { count, dollars } from "../format";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Diffs } from "../ui/Patch";
import { Loaded, Notice } from "../ui/states";
import { useAction } from "../ui/toasts";

function Changes({ turn, onClose }: { turn: string; onClose: () => void }) {
  const review = useQuery("review_turn", { app: useApp().app, turn });
  return (
    <Dialog wide title="Changes in this step" onClose={onClose}>
      <Loaded query={review}>{({ files }) => <Diffs files={files} />}</Loaded>
    </Dialog>
  );
}

export function OutcomeRow({ outcome }: { outcome: Outcome }) {
  const { app, chat } = useApp();
  const [busy, run] = useAction();
  const [looking, setLooking] = useState(false);
  const { turn, state } = outcome;
  const files = count(outcome.paths.length, "file");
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
      const reverse = () => call("settle_turn", { app, chat, turn, verdict: { type: applied ? "undo" : "redo" } });
      return (
        <div className={`outcome ${state}`}>
          {applied ? <CircleCheck aria-hidden /> : <Undo2 aria-hidden />}
          <span className="grow">
            {applied ? "Applied to " : "Undone in "}
            <button type="button" className="link" onClick={() => setLooking(true)}>{files}</button>
            {!!outcome.cost_usd && ` · ${dollars(outcome.cost_usd)}`}
          </span>
          <Button look="quiet" icon={applied ? Undo2 : Redo2} busy={busy} onClick={() => run(reverse)}>
            {applied ? "Undo" : "Redo"}
          </Button>
          {looking && <Changes turn={turn} onClose={() => setLooking(false)} />}
        </div>
      );
    }
  }
}
