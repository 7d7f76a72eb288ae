import type { Effect, Outcome } from "../api/types";
import { count } from "../format";
import { Detail } from "../ui/Detail";

/** "2 files, 40 local files and the database", or nothing. */
export function changed({ files, local_files, has_sql }: Outcome): string {
  const parts = [files > 0 && count(files, "file"), local_files > 0 && count(local_files, "local file"), has_sql && "the database"];
  return new Intl.ListFormat("en-GB").format(parts.filter((part) => part !== false));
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

/** Says that a turn landed nothing. An unconfined command earlier in its prompt may have changed the app. */
export function untouched({ follows_change }: Outcome): string {
  return follows_change ? "Nothing more was changed." : "Your app is unchanged.";
}
