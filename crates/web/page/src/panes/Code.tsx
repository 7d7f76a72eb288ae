import { ChevronRight, FileCode, FilePlus, FileQuestion } from "lucide-react";
import { lazy, Suspense, useDeferredValue, useEffect, useMemo, useState } from "react";
import { call, useQuery } from "../api/client";
import type { FileContent, TreeEntry } from "../api/types";
import { openFile, useApp } from "../app/context";
import { useRoute } from "../route";
import { useStored } from "../stored";
import { Badge, Button, IconButton } from "../ui/controls";
import { NameDialog } from "../ui/Dialog";
import { Empty, Loaded, Loading, Notice } from "../ui/states";
import { useAction } from "../ui/toasts";

const Editor = lazy(() => import("./Editor"));

type Children = Map<string, TreeEntry[]>;

function byFolder(entries: TreeEntry[]): Children {
  const children: Children = new Map();
  for (const entry of entries.toSorted((a, b) => Number(b.folder) - Number(a.folder) || a.path.localeCompare(b.path))) {
    const parent = entry.path.slice(0, Math.max(0, entry.path.lastIndexOf("/")));
    if (!children.get(parent)?.push(entry)) children.set(parent, [entry]);
  }
  return children;
}

function Node({ entry, tree, current }: { entry: TreeEntry; tree: Children; current: string | null }) {
  const [toggled, setToggled] = useState<boolean>();
  const open = toggled ?? (entry.path === "src" || !!current?.startsWith(`${entry.path}/`));
  const name = <span className="clip">{entry.path.split("/").at(-1)}</span>;
  if (!entry.folder) return <li><button type="button" className="leaf" aria-current={entry.path === current} onClick={() => openFile(entry)}>{name}</button></li>;
  return (
    <li>
      <button type="button" aria-expanded={open} onClick={() => setToggled(!open)}>
        <ChevronRight className="twist" aria-hidden />
        {name}
      </button>
      {open && <ul>{tree.get(entry.path)?.map((child) => <Node key={child.path} entry={child} tree={tree} current={current} />)}</ul>}
    </li>
  );
}

function Tree({ entries, current }: { entries: TreeEntry[]; current: string | null }) {
  const tree = useMemo(() => byFolder(entries), [entries]);
  return <ul>{tree.get("")?.map((entry) => <Node key={entry.path} entry={entry} tree={tree} current={current} />)}</ul>;
}

function Hits({ text }: { text: string }) {
  const { app, live } = useApp();
  return (
    <Loaded query={useQuery("search_files", { app, text }, live.files)}>
      {(hits) => (
        <ul>
          {hits.length === 0 && <li className="muted">Nothing matches.</li>}
          {hits.map(({ location, text }, index) => (
            <li key={index}>
              <button type="button" className="hit" onClick={() => openFile(location)}>
                <small className="clip">{location.path}:{location.line}</small>
                <code className="clip">{text.trim()}</code>
              </button>
            </li>
          ))}
        </ul>
      )}
    </Loaded>
  );
}

function OpenFile({ file, line, reload }: { file: FileContent; line: number; reload: () => void }) {
  const { app } = useApp();
  const { path } = file;
  const [draft, setDraft] = useStored<{ text: string; revision: string } | null>(`edit.${app}.${path}`, null);
  const [busy, run] = useAction();
  const edit = draft?.text === file.text ? null : draft;
  // A draft goes only once the file has its text, so nothing typed during a save is lost.
  useEffect(() => {
    if (draft && !edit) setDraft(null);
  });
  if (file.text === null) return <Empty icon={FileQuestion} title="This is not a text file">{path}</Empty>;
  const save = (revision: string) => edit && run(() => call("save_file", { app, file: { path, text: edit.text, revision } }).finally(reload));
  return (
    <>
      <div className="bar tools">
        <code className="clip">{path}</code>
        {edit && <Badge tone="warn">Unsaved</Badge>}
        <span className="grow" />
        {edit && <Button look="quiet" onClick={() => setDraft(null)}>Revert</Button>}
        <Button look={edit ? "primary" : "plain"} busy={busy} disabled={!edit} onClick={() => edit && save(edit.revision)}>Save</Button>
      </div>
      {edit && !busy && edit.revision !== file.revision && (
        <div className="strip">
          <Notice tone="warn" actions={<Button onClick={() => save(file.revision)}>Save mine over it</Button>}>This file has changed since you began to edit it.</Notice>
        </div>
      )}
      <Suspense fallback={<Loading />}>
        <Editor
          path={path}
          text={edit?.text ?? file.text}
          line={line}
          onChange={(text) => setDraft({ text, revision: edit?.revision ?? file.revision })}
          onSave={() => edit && save(edit.revision)}
        />
      </Suspense>
    </>
  );
}

function FileView({ path, line }: { path: string; line: number }) {
  const { app, live } = useApp();
  const file = useQuery("read_file", { app, path }, live.files);
  return <Loaded query={file}>{(data) => <OpenFile file={data} line={line} reload={file.reload} />}</Loaded>;
}

export function Code() {
  const { app, live } = useApp();
  const { query } = useRoute();
  const current = query.get("file");
  const tree = useQuery("file_tree", { app }, live.files);
  const [search, setSearch] = useState("");
  const sought = useDeferredValue(search.trim());
  const [creating, setCreating] = useState(false);
  const create = (path: string) => call("save_file", { app, file: { path, text: "", revision: null } }).then(openFile);
  return (
    <div className="code">
      <nav className="files" aria-label="Files">
        <div className="bar tools">
          <input className="grow" type="search" aria-label="Search in files" placeholder="Search" value={search} onChange={(event) => setSearch(event.target.value)} />
          <IconButton label="New file" icon={FilePlus} onClick={() => setCreating(true)} />
        </div>
        <div className="tree scroll">
          {sought.length > 1 ? <Hits text={sought} /> : <Loaded query={tree}>{(entries) => <Tree entries={entries} current={current} />}</Loaded>}
        </div>
      </nav>
      <div className="fill">
        {current ? (
          <FileView key={current} path={current} line={Number(query.get("line"))} />
        ) : (
          <Empty icon={FileCode} title="Choose a file">Each save becomes a version.</Empty>
        )}
      </div>
      {creating && <NameDialog title="New file" action="Create" initial="" onClose={() => setCreating(false)} run={create} />}
    </div>
  );
}
