import { useState } from "react";
import { call, useQuery } from "../api/client";
import { useApp } from "../app/context";
import { Effects } from "../chat/effects";
import { count } from "../format";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Notice } from "../ui/states";

/** Offers to run the migrations that a database outside Escrow lacks, as a new one on Neon does. */
export function Migrations({ database, version, refresh }: { database: string; version: string; refresh: () => void }) {
  const { app } = useApp();
  const waiting = useQuery("data_migrations", { app }, version).data;
  const [isOpen, setOpen] = useState(false);
  if (!waiting?.migrations.length) return null;
  const { migrations, digest } = waiting;
  const run = () => call("data_migrate", { app, digest }).finally(refresh);
  return (
    <>
      <Notice tone="warn" actions={<Button onClick={() => setOpen(true)}>Review and run</Button>}>
        This database lacks {count(migrations.length, "migration")} of the app, so the app may not work.
      </Notice>
      {isOpen && (
        <Dialog wide title="Run these migrations?" onClose={() => setOpen(false)} confirm={{ label: "Run", run }}>
          <p>They run on {database}, and cannot be undone.</p>
          <Effects effects={migrations.map(({ name, sql }) => ({ title: name, detail: sql }))} />
        </Dialog>
      )}
    </>
  );
}
