import { CirclePause, Eye, FileDiff } from "lucide-react";
import { useState } from "react";
import { call, sentence, useQuery } from "../api/client";
import type { Outcome, Verdict } from "../api/types";
import { useApp } from "../app/context";
import { setQuery } from "../route";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Loaded } from "../ui/states";
import { attempt, useAction } from "../ui/toasts";
import { changed, Effects, TurnChanges } from "./effects";

const REASONS: Record<string, string> = {
  length: "The reply was too long and got cut off",
  content_filter: "The provider stopped the reply",
  provider_error: "The provider had an error",
  disconnected: "The reply was cut off",
  malformed: "Part of the reply could not be used",
  unknown_finish: "The reply did not end properly",
  aborted: "This step was stopped before it finished",
  budget: "This step reached its limit",
  review: "Ready for your review",
  needs_approval: "This step needs your approval",
  conflict: "The app changed in the meantime",
};

export function HeldBanner({ held }: { held: Outcome }) {
  const { app, chat, controlPreview } = useApp();
  const { turn } = held;
  const subject = changed(held);
  const review = useQuery("review_turn", { app, turn });
  const [busy, run] = useAction();
  const [dialog, setDialog] = useState<"changes" | "discard">();
  const close = () => setDialog(undefined);
  const settle = (verdict: Verdict) => call("settle_turn", { app, chat, turn, verdict });
  const apply = () =>
    settle({ type: "apply", digest: review.data?.digest ?? "" }).catch((error: unknown) => {
      review.reload();
      throw error;
    });
  const preview = () => {
    setQuery({ pane: undefined });
    attempt(controlPreview({ type: "show", showing: { type: "staged", turn } }));
  };
  return (
    <section className="attention" aria-label="Held changes">
      <h2><CirclePause aria-hidden />{REASONS[held.reason ?? ""] ?? "Held for your review"}</h2>
      <p>Your app is unchanged. {subject ? `Changes to ${subject} wait` : "This waits"} here until you decide.</p>
      {held.message && held.reason !== "review" && <small>{sentence(held.message)}</small>}
      {review.error && <small>{review.error}</small>}
      <Effects effects={review.data?.pending ?? []} />
      <div className="row wrap">
        <Button look="quiet" icon={FileDiff} onClick={() => setDialog("changes")}>Changes</Button>
        <Button look="quiet" icon={Eye} onClick={preview}>Preview</Button>
        <div className="row end">
          <Button disabled={busy} onClick={() => setDialog("discard")}>Discard</Button>
          <Button look="primary" busy={busy} disabled={!review.data} onClick={() => run(apply)}>Apply</Button>
        </div>
      </div>
      {dialog === "changes" && (
        <Dialog wide title="Held changes" onClose={close} confirm={{ label: "Apply", run: apply }}>
          <Loaded query={review}>{(reviewed) => <TurnChanges {...reviewed} />}</Loaded>
        </Dialog>
      )}
      {dialog === "discard" && (
        <Dialog title="Discard these changes?" onClose={close} confirm={{ label: "Discard", danger: true, run: () => settle({ type: "discard" }) }}>
          <p>They cannot be brought back. Your app stays as it is.</p>
        </Dialog>
      )}
    </section>
  );
}
