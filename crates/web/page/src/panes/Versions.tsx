import { History } from "lucide-react";
import { useState } from "react";
import { call, useQuery } from "../api/client";
import type { RestoreWarning, RowsChoice, Version } from "../api/types";
import { useApp } from "../app/context";
import { NewerRows } from "../data/NewerRows";
import { ago } from "../format";
import { setQuery } from "../route";
import { Badge, Button, Section } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Diffs, parsePatch } from "../ui/Patch";
import { Empty, Loaded, Notice } from "../ui/states";
import { attempt, toast, useAction } from "../ui/toasts";

function Changes({ version, onClose }: { version: Version; onClose: () => void }) {
  const patch = useQuery("version_diff", { app: useApp().app, version: version.id });
  return (
    <Dialog wide title={version.summary} onClose={onClose}>
      <Loaded query={patch}>{(text) => <Diffs files={parsePatch(text)} />}</Loaded>
    </Dialog>
  );
}

function VersionRow({ version, onRestored }: { version: Version; onRestored: () => void }) {
  const { app, controlPreview } = useApp();
  const [dialog, setDialog] = useState<"changes" | "restore">();
  const [warning, setWarning] = useState<RestoreWarning | null>(null);
  const [busy, run] = useAction();
  const close = () => setDialog(undefined);
  const preview = () => attempt(controlPreview({ type: "show", showing: { type: "version", id: version.id } }).then(() => setQuery({ pane: undefined })));
  const begin = async () => {
    setWarning(await call("version_warning", { app, version: version.id }));
    setDialog("restore");
  };
  const restore = async (rows: RowsChoice) => {
    await call("restore_version", { app, version: version.id, rows });
    toast("Restored, as a new version.");
    onRestored();
  };
  return (
    <li>
      <div className="grow">
        <p className="clip" title={version.summary}>{version.summary}</p>
        <small>{ago(version.time)} · <code>{version.id.slice(0, 7)}</code></small>
      </div>
      {version.current && <Badge tone="good">Current</Badge>}
      <Button look="quiet" onClick={() => setDialog("changes")}>Changes</Button>
      {!version.current && <Button look="quiet" onClick={preview}>Preview</Button>}
      {!version.current && <Button busy={busy} onClick={() => run(begin)}>Restore</Button>}
      {dialog === "changes" && <Changes version={version} onClose={close} />}
      {dialog === "restore" && warning?.is_choice && <NewerRows title="Restore this version?" action="Restore" warning={warning.text} run={restore} onClose={close} />}
      {dialog === "restore" && !warning?.is_choice && (
        <Dialog title="Restore this version?" onClose={close} confirm={{ label: "Restore", run: () => restore(warning ? "keep" : "ask") }}>
          <p>The app goes back to how it was at “{version.summary}”. That becomes a new version, so the later ones stay in the list.</p>
          {warning && <Notice tone="warn">{warning.text}</Notice>}
        </Dialog>
      )}
    </li>
  );
}

export function Versions() {
  const { app, live } = useApp();
  const versions = useQuery("versions", { app }, live.files);
  return (
    <div className="sheet">
      <Section title="Versions" about="Every step is kept. Look at any of them, or go back to it.">
        <Loaded query={versions}>
          {(all) =>
            all.length === 0 ? (
              <Empty icon={History} title="No versions yet">The first change makes one.</Empty>
            ) : (
              <ul className="list">{all.map((version) => <VersionRow key={version.id} version={version} onRestored={versions.reload} />)}</ul>
            )
          }
        </Loaded>
      </Section>
    </div>
  );
}
