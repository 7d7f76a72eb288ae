import { ChevronLeft, ChevronRight, Maximize2 } from "lucide-react";
import { Fragment, useState } from "react";
import { useQuery } from "../api/client";
import type { DataRows, DataTable } from "../api/types";
import { useApp } from "../app/context";
import { count } from "../format";
import { IconButton } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Loaded } from "../ui/states";

const NULL = <i className="muted">null</i>;

function Grid({ table, page: { columns, rows }, offset }: { table: DataTable; page: DataRows; offset: number }) {
  const [opened, setOpened] = useState<number>();
  const row = opened === undefined ? undefined : rows[opened];
  return (
    <div className="scroll" tabIndex={0}>
      <table className="rows" aria-label={table.name}>
        <thead>
          <tr>
            <td />
            {columns.map((name) => <th key={name} scope="col">{name}<small>{table.columns.find((it) => it.name === name)?.kind}</small></th>)}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells, index) => (
            <tr key={index}>
              <td><IconButton label={`Open row ${offset + index + 1}`} icon={Maximize2} onClick={() => setOpened(index)} /></td>
              {cells.map((cell, column) => <td key={column}>{cell ?? NULL}</td>)}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length === 0 && <p className="empty">No rows yet.</p>}
      {row && (
        <Dialog wide title={`A row of ${table.name}`} onClose={() => setOpened(undefined)}>
          <dl className="fields">
            {columns.map((name, column) => (
              <Fragment key={name}>
                <dt>{name}</dt>
                <dd><code className="verbatim">{row[column] ?? NULL}</code></dd>
              </Fragment>
            ))}
          </dl>
        </Dialog>
      )}
    </div>
  );
}

/** One table, a page at a time. */
export function Rows({ table, version }: { table: DataTable; version: string }) {
  // Where each page up to this one began, since the server says how long a page is.
  const [starts, setStarts] = useState<number[]>([]);
  const offset = starts.at(-1) ?? 0;
  const page = useQuery("data_rows", { app: useApp().app, schema: table.schema, table: table.name, offset }, version);
  const end = offset + (page.data?.rows.length ?? 0);
  if (offset > 0 && page.data?.rows.length === 0) setStarts([]);
  const total = table.rows === null ? "" : `${table.is_estimate ? "About " : ""}${count(table.rows, "row")}`;
  return (
    <div className="fill">
      <div className="fill">
        <Loaded query={page}>{(rows) => <Grid table={table} page={rows} offset={offset} />}</Loaded>
      </div>
      <div className="bar data-bar pager">
        <small className="grow">{total}</small>
        {end > offset && <small>{offset + 1}–{end}</small>}
        <IconButton label="Previous rows" icon={ChevronLeft} disabled={offset === 0} onClick={() => setStarts(starts.slice(0, -1))} />
        <IconButton label="Next rows" icon={ChevronRight} disabled={!page.data?.more} onClick={() => setStarts([...starts, end])} />
      </div>
    </div>
  );
}
