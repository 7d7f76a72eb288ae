import { useState } from "react";
import { call } from "../api/client";
import { go } from "../route";
import { Field } from "../ui/controls";
import { Dialog } from "../ui/Dialog";

export function ImportDialog({ onClose }: { onClose: () => void }) {
  const [source, setSource] = useState("");
  const [name, setName] = useState("");
  const [install, setInstall] = useState("");
  const [start, setStart] = useState("");
  const run = async () => {
    const commands = { install: install.trim() || null, start: start.trim() || null };
    const app = await call("import_app", { source: source.trim(), name: name.trim() || null, commands });
    go(`/app/${app.id}`);
  };
  return (
    <Dialog title="Import an app" onClose={onClose} confirm={{ label: "Import", run }}>
      <Field
        label="Folder or git URL"
        required
        placeholder="~/projects/shop or https://github.com/you/shop"
        hint="A folder is used where it is. The app stays untrusted until you say otherwise."
        value={source}
        onChange={setSource}
      />
      <Field label="Name" placeholder="The folder’s name" value={name} onChange={setName} />
      <Field label="Install command" placeholder="Detected from the files" value={install} onChange={setInstall} />
      <Field label="Start command" placeholder="Detected from the files" hint="Any language works. Listen on the port in $PORT." value={start} onChange={setStart} />
    </Dialog>
  );
}
