import { Redo2, Undo2 } from "lucide-react";
import { useState } from "react";
import { messageOf, sentence, useQuery } from "../api/client";
import type { Direction, LocalFile, Outcome } from "../api/types";
import { useApp } from "../app/context";
import { Button, type Tone } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Loaded, Notice } from "../ui/states";
import { SetAside } from "./SetAside";
import { TurnChanges } from "./TurnChanges";
import { useSettle } from "./useSettle";

/** What a turn did, with an undo or a redo for each file. */
export function LandedChanges({ outcome, onClose }: { outcome: Outcome; onClose: () => void }) {
  const { turn, state, notices } = outcome;
  const review = useQuery("review_turn", { app: useApp().app, turn }, outcome.files + outcome.local_files);
  const settle = useSettle(turn);
  // A turn that is undone in part does not say which part, so each file then offers both ways.
  const [atFirst] = useState<Direction[]>(outcome.is_undone_in_part ? ["redo", "undo"] : [state === "undone" ? "redo" : "undo"]);
  const [nextWay, setNextWay] = useState<ReadonlyMap<string, Direction[]>>(new Map());
  const [working, setWorking] = useState<string>();
  const [news, setNews] = useState<{ tone: Tone; text: string }>();
  const reverse = async ({ id, path }: LocalFile, way: Direction) => {
    setWorking(id);
    setNews(undefined);
    try {
      if ((await settle({ type: "reverse_file", way, file: id })).type === "done") {
        setNextWay((known) => new Map(known).set(id, [way === "undo" ? "redo" : "undo"]));
        setNews({ tone: "good", text: `${way === "undo" ? "Undone" : "Redone"} in ${path}.` });
      } else {
        setNews({ tone: "warn", text: "Nothing was changed." });
      }
    } catch (error) {
      setNews({ tone: "bad", text: messageOf(error) });
    }
    setWorking(undefined);
  };
  const action = (file: LocalFile) =>
    (nextWay.get(file.id) ?? atFirst).map((way) => {
      const [label, icon] = way === "undo" ? ["Undo", Undo2] : ["Redo", Redo2];
      return (
        <Button key={way} look="quiet" icon={icon} aria-label={`${label} ${file.path}`} busy={working === file.id} disabled={working !== undefined} onClick={() => void reverse(file, way)}>
          {label}
        </Button>
      );
    });
  const status = news && <Notice tone={news.tone}>{[news.text, ...notices.map(sentence)].join("\n")}</Notice>;
  return (
    <Dialog wide title="Changes in this step" onClose={onClose} status={status}>
      <SetAside outcome={outcome} />
      <Loaded query={review}>{(reviewed) => <TurnChanges reviewed={reviewed} action={action} />}</Loaded>
    </Dialog>
  );
}
