import { useState } from "react";
import { call } from "../api/client";
import { useApp } from "../app/context";
import { Grants } from "../settings/Grants";
import { Button, Field, Section } from "../ui/controls";
import { attempt, toast, useAction } from "../ui/toasts";

export function Configure() {
  const { app, info, reloadInfo, controlPreview } = useApp();
  const [install, setInstall] = useState(info.commands.install ?? "");
  const [start, setStart] = useState(info.commands.start ?? "");
  const [busy, run] = useAction();
  const save = async () => {
    await call("change_app", { app, change: { type: "commands", commands: { install: install.trim() || null, start: start.trim() || null } } });
    reloadInfo();
    await controlPreview({ type: "restart" });
    toast("Saved. The app is restarting.");
  };
  const distrust = () => attempt(call("change_app", { app, change: { type: "distrust" } }).then(reloadInfo));
  return (
    <div className="sheet">
      <Section title="Folder" about={<>Edits that you make in <code>{info.folder}</code> show up in the preview.</>} />
      <Section title="Commands" about="They run confined, in a copy of the app. Leave one empty to use what was detected.">
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            run(save);
          }}
        >
          <Field label="Install command" placeholder={info.detected.install ?? "None"} value={install} onChange={setInstall} />
          <Field label="Start command" placeholder={info.detected.start ?? "None"} hint="Listen on the port in $PORT." value={start} onChange={setStart} />
          <div className="row"><Button type="submit" busy={busy}>Save and restart</Button></div>
        </form>
      </Section>
      <Grants key={String(info.trusted)} app={app} />
      {info.trusted && (
        <Section title="Trust" about="Its rules steer the model. Withdrawing trust also forgets its permissions." actions={<Button onClick={distrust}>Stop trusting</Button>} />
      )}
    </div>
  );
}
