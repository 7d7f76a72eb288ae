import { useState } from "react";
import type { RowsChoice } from "../api/types";
import { Dialog } from "../ui/Dialog";
import { Notice } from "../ui/states";

const CHOICES = [
  { value: "set_aside", label: "The files and the database", hint: "The app and its tables match again. The newer rows are set aside." },
  { value: "keep", label: "Only the files", hint: "Every row and table stays, even if the code no longer fits them." },
] as const;

interface Props {
  title: string;
  action: string;
  warning: string;
  run: (rows: RowsChoice) => Promise<unknown>;
  onClose: () => void;
}

/** Asks before going back would take newer rows out of the local database. */
export function NewerRows({ title, action, warning, run, onClose }: Props) {
  const [rows, setRows] = useState<RowsChoice>("set_aside");
  return (
    <Dialog title={title} onClose={onClose} confirm={{ label: action, danger: rows === "set_aside", run: () => run(rows) }}>
      <Notice tone="warn">{warning}</Notice>
      <div className="options" role="radiogroup" aria-label="What goes back">
        {CHOICES.map(({ value, label, hint }) => (
          <label key={value}>
            <input type="radio" name="rows" checked={rows === value} onChange={() => setRows(value)} />
            <span>{label}<small>{hint}</small></span>
          </label>
        ))}
      </div>
    </Dialog>
  );
}
