import type { Effect, Outcome, Reviewed } from "../api/types";
import { count } from "../format";
import { Detail } from "../ui/Detail";
import { Diffs } from "../ui/Patch";

/** "2 files and the database", or nothing. */
export function changed({ paths, has_sql }: Outcome): string {
  return [paths.length > 0 && count(paths.length, "file"), has_sql && "the database"].filter(Boolean).join(" and ");
}

/** What a turn does besides changing files, each in full. */
export function Effects({ effects }: { effects: Pick<Effect, "title" | "detail">[] }) {
  return effects.map(({ title, detail }, index) => (
    <div key={index} className="effect">
      <strong>{title}</strong>
      {detail && <Detail title={title} text={detail} />}
    </div>
  ));
}

export function TurnChanges({ files, pending, committed }: Reviewed) {
  return (
    <>
      <Effects effects={[...committed, ...pending]} />
      <Diffs files={files} />
    </>
  );
}
