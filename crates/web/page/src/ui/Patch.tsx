import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { FileDiff } from "../api/types";
import { count } from "../format";
import { Badge } from "./controls";
import { Some } from "./Some";

const OPEN_LINES = 400;
const LOOKS: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

export function Patch({ text }: { text: string }) {
  const lines = text.replace(/\n$/, "").split("\n");
  return (
    <pre className="patch" tabIndex={0}>
      {lines.map((line, index) => (
        <div key={index} className={/^(diff --git |--- a\/|\+\+\+ b\/)/.test(line) ? "hunk" : LOOKS[line.charAt(0)]}>
          {line.replace(/^@@ -\S+ \+(\d+).*/, "Line $1") || " "}
        </div>
      ))}
    </pre>
  );
}

function File({ file, startsOpen }: { file: FileDiff; startsOpen: boolean }) {
  const [open, setOpen] = useState(startsOpen);
  return (
    <details className="diff" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight className="twist" aria-hidden />
        <code className="grow">{file.from ? `${file.from} → ${file.path}` : file.path}</code>
        {file.kind !== "modified" && <Badge>{file.kind}</Badge>}
        <span className="plus">+{file.added}</span>
        <span className="minus">−{file.removed}</span>
      </summary>
      {open && file.patch && <Patch text={file.patch} />}
      {open && !file.patch && !file.omitted && <p className="muted">{file.binary ? "This is not a text file." : "No lines changed."}</p>}
      {open && file.omitted > 0 && <p className="muted">{count(file.omitted, "more line")} not shown.</p>}
    </details>
  );
}

/** `action` gives a control to put beside each file. */
export function Diffs({ files, action }: { files: FileDiff[]; action?: (file: FileDiff) => ReactNode }) {
  if (files.length === 0) return <p className="muted">No files changed.</p>;
  return (
    <div className="stack">
      <Some items={files} first={100}>
        {(shown) =>
          shown.map((file, index) => (
            <div key={file.id} className="diff-row">
              <File file={file} startsOpen={index < 10 && file.added + file.removed <= OPEN_LINES} />
              {action?.(file)}
            </div>
          ))
        }
      </Some>
    </div>
  );
}

/** Splits a patch in git's form into its files. */
export function parsePatch(patch: string): FileDiff[] {
  return patch
    .split(/^diff --git /m)
    .slice(1)
    .map((part) => {
      const start = part.search(/^@@ /m);
      const [head, body] = start < 0 ? [part, ""] : [part.slice(0, start), part.slice(start)];
      const from = /^rename from (.*)/m.exec(head)?.[1] ?? null;
      const kind = /^new file/m.test(head) ? "added" : /^deleted file/m.test(head) ? "deleted" : from ? "renamed" : "modified";
      const path = / "?b\/(.*?)"?$/m.exec(head)?.[1] ?? "";
      const [added, removed] = [body.match(/^\+/gm)?.length ?? 0, body.match(/^-/gm)?.length ?? 0];
      return { path, id: path, kind, from, binary: /^(GIT binary|Binary files)/m.test(head), added, removed, patch: body, omitted: 0 };
    });
}
