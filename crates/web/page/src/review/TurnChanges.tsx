import type { ReactNode } from "react";
import type { CacheFolder, LocalFile, Reviewed } from "../api/types";
import { Effects } from "../chat/effects";
import { count } from "../format";
import { Badge, Section } from "../ui/controls";
import { Diffs } from "../ui/Patch";
import { Some } from "../ui/Some";
import { CheckNotes } from "./CheckNotes";
import { LocalFiles } from "./LocalFiles";

function Caches({ caches }: { caches: CacheFolder[] }) {
  return (
    <Section title="Caches" about="Folders that tools fill by themselves. Undo leaves them.">
      <Some items={caches} first={8}>
        {(shown) => (
          <ul className="list paths" aria-label="Caches">
            {shown.map(({ path, removed, files }) => (
              <li key={path}>
                <code className="grow">{path}/</code>
                {removed ? <Badge tone="bad">deleted</Badge> : <small>{count(files, "file")} written</small>}
              </li>
            ))}
          </ul>
        )}
      </Some>
    </Section>
  );
}

interface Props {
  reviewed: Reviewed;
  /** A control beside each file. */
  action?: (file: LocalFile) => ReactNode;
}

/** Source as a diff, local files as a list, and caches as a line each. */
export function TurnChanges({ reviewed: { files, local, omitted_local, caches, pending, committed, check_notes }, action }: Props) {
  return (
    <>
      <CheckNotes notes={check_notes} />
      <Effects effects={[...committed, ...pending]} />
      {(files.length > 0 || local.length + caches.length === 0) && <Diffs files={files} action={action} />}
      {local.length > 0 && <LocalFiles files={local} omitted={omitted_local} action={action} />}
      {caches.length > 0 && <Caches caches={caches} />}
    </>
  );
}
