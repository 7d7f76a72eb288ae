import { useState } from "react";
import { call, useQuery } from "../api/client";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Loaded, Notice } from "../ui/states";
import { useApp } from "./context";

function TrustDialog({ onClose }: { onClose: () => void }) {
  const { app, info, reloadInfo } = useApp();
  const files = useQuery("steering_files", { app });
  const run = () => call("change_app", { app, change: { type: "trust" } }).then(reloadInfo);
  return (
    <Dialog title={`Trust “${info.name}”?`} onClose={onClose} confirm={{ label: "Trust", run }}>
      <p>Trust an app only if you know where it came from. Its rules can then steer the model, and permissions that you give it are remembered. It still runs confined.</p>
      <Loaded query={files}>
        {(paths) =>
          paths.length === 0 ? (
            <p className="muted">It has no rules or configuration for the model.</p>
          ) : (
            <div>
              <p className="muted">These files will steer the model, as they are now:</p>
              {paths.map((path) => <p key={path}><code>{path}</code></p>)}
            </div>
          )
        }
      </Loaded>
    </Dialog>
  );
}

export function TrustNotice() {
  const [asking, setAsking] = useState(false);
  if (useApp().info.trusted) return null;
  return (
    <div className="strip">
      <Notice actions={<Button onClick={() => setAsking(true)}>Trust this app…</Button>}>
        This app is not trusted yet. You can work on it, but its rules are ignored and each permission is asked for anew.
      </Notice>
      {asking && <TrustDialog onClose={() => setAsking(false)} />}
    </div>
  );
}
