import { type ReactNode, useState } from "react";
import type { LocalFile } from "../api/types";
import { count } from "../format";
import { Badge, Section } from "../ui/controls";
import { Some } from "../ui/Some";

const FIRST = 12;

interface Props {
  files: LocalFile[];
  omitted: number;
  action?: (file: LocalFile) => ReactNode;
}

/** The changes to files that git ignores. A build can make thousands. */
export function LocalFiles({ files, omitted, action }: Props) {
  const [wanted, setWanted] = useState("");
  const found = files.filter(({ path }) => path.toLowerCase().includes(wanted.trim().toLowerCase()));
  const deleted = files.filter(({ kind }) => kind === "deleted").length;
  const about = `${count(files.length + omitted, "file")} that versions leave out, such as logs, data and what a build makes.`;
  const search = files.length > FIRST && (
    <input
      type="search"
      aria-label="Find a local file"
      placeholder="Find a file"
      value={wanted}
      onChange={(event) => setWanted(event.target.value)}
      // Enter would press the dialog's Apply.
      onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
    />
  );
  return (
    <Section title="Local files" about={<>{about} {deleted > 0 && <strong className="minus">{deleted.toLocaleString("en")} deleted.</strong>}</>} actions={search}>
      {found.length === 0 && <p className="muted">No file has that in its name.</p>}
      <Some key={wanted} items={found} first={FIRST}>
        {(shown) => (
          <ul className="list paths" aria-label="Local files">
            {shown.map((file) => (
              <li key={file.id}>
                <code className="grow">{file.from ? `${file.from} → ${file.path}` : file.path}</code>
                <Badge tone={file.kind === "deleted" ? "bad" : "neutral"}>{file.kind}</Badge>
                {action?.(file)}
              </li>
            ))}
          </ul>
        )}
      </Some>
      {omitted > 0 && <p className="muted">{count(omitted, "more file")} not listed.</p>}
    </Section>
  );
}
