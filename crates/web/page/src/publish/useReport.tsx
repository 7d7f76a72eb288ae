import { type ReactNode, useState } from "react";
import { messageOf } from "../api/client";
import { Button } from "../ui/controls";
import { Notice } from "../ui/states";

/** Runs one named job at a time, and keeps what came of the last. A failure can be tried again. */
export function useReport() {
  const [busy, setBusy] = useState<string>();
  const [report, setReport] = useState<ReactNode>();
  const tell = (news: ReactNode) => setReport(<Notice tone="good">{news}</Notice>);
  function run(name: string, work: () => Promise<ReactNode>) {
    setBusy(name);
    setReport(undefined);
    const fail = (error: unknown) => setReport(<Notice tone="bad" actions={<Button onClick={() => run(name, work)}>Try again</Button>}>{messageOf(error)}</Notice>);
    void work().then(tell, fail).finally(() => setBusy(undefined));
  }
  return { busy, report, run, tell };
}
