import { RotateCw } from "lucide-react";
import { useState } from "react";
import { call, useQuery } from "../api/client";
import type { PublishStatus, SupabaseLog } from "../api/types";
import { useApp } from "../app/context";
import { Button, IconButton, Pre, Section, Segmented } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Loaded } from "../ui/states";
import { LinkRow } from "./LinkRow";
import { useReport } from "./useReport";

const LOGS: { value: SupabaseLog; label: string }[] = [
  { value: "functions", label: "Functions" },
  { value: "api", label: "API" },
  { value: "auth", label: "Auth" },
  { value: "postgres", label: "Postgres" },
];

function LogsDialog({ onClose }: { onClose: () => void }) {
  const [log, setLog] = useState<SupabaseLog>("functions");
  const lines = useQuery("supabase_logs", { app: useApp().app, log });
  return (
    <Dialog wide title="Supabase logs" onClose={onClose}>
      <div className="row">
        <Segmented label="Log" value={log} options={LOGS} onChange={setLog} />
        <IconButton label="Refresh" icon={RotateCw} onClick={lines.reload} />
      </div>
      <Loaded query={lines}>
        {(all) => (all.length === 0 ? <p className="muted">This log has no recent lines.</p> : <Pre>{all.map(({ time, text }) => `${time}  ${text.trimEnd()}`).join("\n")}</Pre>)}
      </Loaded>
    </Dialog>
  );
}

export function Backends({ status: { neon, supabase }, reload }: { status: PublishStatus; reload: () => void }) {
  const { app } = useApp();
  const [reading, setReading] = useState(false);
  const { busy, report, run } = useReport();
  const deploy = async () => `Deployed ${(await call("deploy_functions", { app })).join(", ")}.`;
  return (
    <Section title="Hosted database" about="A published app that keeps data needs a database that is online too.">
      <ul className="list">
        <LinkRow service="neon" title="Neon" linked={neon?.name} about="Postgres, with one branch to work on and one for production." onChange={reload} />
        <LinkRow service="supabase" title="Supabase" linked={supabase?.name} about="Postgres with its own sign-in and edge functions." onChange={reload}>
          {supabase && <Button onClick={() => setReading(true)}>Logs</Button>}
          {supabase && <Button busy={!!busy} onClick={() => run("deploy", deploy)}>Deploy functions</Button>}
        </LinkRow>
      </ul>
      {report}
      {reading && <LogsDialog onClose={() => setReading(false)} />}
    </Section>
  );
}
