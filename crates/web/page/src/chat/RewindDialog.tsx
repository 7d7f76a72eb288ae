import { useState } from "react";
import { call, type Input, sentence, useQuery } from "../api/client";
import type { RewindPoints } from "../api/types";
import { useApp } from "../app/context";
import { ago } from "../format";
import { Dialog } from "../ui/Dialog";
import { Loaded, Notice } from "../ui/states";

type Scope = Input<"rewind">["scope"];

const REDO = "redo";
const SCOPES: { value: Scope; label: string }[] = [
  { value: "both", label: "The app and the chat" },
  { value: "conversation", label: "Only the chat" },
  { value: "files", label: "Only the app" },
];

interface Props {
  /** Gets the prompt that left the chat, if one did. */
  onDone: (prompt: string | null) => void;
  onClose: () => void;
}

function Choose({ points, onDone, onClose }: Props & { points: RewindPoints }) {
  const { app, chat } = useApp();
  const [chosen, setChosen] = useState(points.can_redo ? REDO : (points.prompts[0]?.turn ?? ""));
  const [scope, setScope] = useState<Scope>("both");
  const [keepsRows, setKeepsRows] = useState(false);
  const isRedo = chosen === REDO;
  const plan = useQuery("rewind_plan", { app, chat, turn: isRedo ? "" : chosen });
  const outlook = isRedo ? undefined : plan.data;
  const run = () => call("rewind", { app, chat, turn: isRedo ? null : chosen, scope, rows: keepsRows ? "keep" : "set_aside" }).then(onDone);
  const hint = isRedo ? undefined : "Your own edits stay, and you can redo this.";
  return (
    <Dialog
      title="Go back to before a prompt"
      onClose={onClose}
      confirm={{ label: isRedo ? "Redo" : "Rewind", disabled: !isRedo && !outlook, run, ...(hint && { hint }) }}
      status={outlook && outlook.cautions.length > 0 && <Notice tone="warn">{outlook.cautions.map(sentence).join("\n")}</Notice>}
    >
      <div className="options rewind-points" role="radiogroup" aria-label="Prompts">
        {points.can_redo && (
          <label>
            <input type="radio" name="point" checked={isRedo} onChange={() => setChosen(REDO)} />
            <span>Redo<small>Bring back what the last rewind took. If that includes the local database, newer rows are set aside.</small></span>
          </label>
        )}
        {points.prompts.map(({ turn, text, time }) => (
          <label key={turn}>
            <input type="radio" name="point" checked={chosen === turn} onChange={() => setChosen(turn)} />
            <span>{text || "An attachment"}<small>{ago(time)}</small></span>
          </label>
        ))}
      </div>
      {!isRedo && plan.error && <Notice tone="bad">{plan.error}</Notice>}
      {outlook && <p>From there on: {outlook.extent}.</p>}
      {!isRedo && (
        <div className="options" role="radiogroup" aria-label="What goes back">
          {SCOPES.map(({ value, label }) => (
            <label key={value}>
              <input type="radio" name="scope" checked={scope === value} onChange={() => setScope(value)} />
              <span>{label}</span>
            </label>
          ))}
        </div>
      )}
      {outlook?.has_sql && scope !== "conversation" && (
        <div className="options">
          <label>
            <input type="checkbox" checked={keepsRows} onChange={(event) => setKeepsRows(event.target.checked)} />
            <span>Leave the local database as it is<small>Otherwise it goes back too, and its newer rows are set aside.</small></span>
          </label>
        </div>
      )}
    </Dialog>
  );
}

/** Takes the app, the chat or both back to an earlier prompt. */
export function RewindDialog(props: Props) {
  const { app, chat } = useApp();
  const points = useQuery("rewind_points", { app, chat });
  if (points.data && (points.data.can_redo || points.data.prompts.length > 0)) return <Choose points={points.data} {...props} />;
  if (!points.data && !points.error) return null;
  return (
    <Dialog title="Go back to before a prompt" onClose={props.onClose}>
      <Loaded query={points}>{() => <p>There is no prompt to go back to yet.</p>}</Loaded>
    </Dialog>
  );
}
