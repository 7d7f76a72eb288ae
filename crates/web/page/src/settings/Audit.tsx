import { ScrollText } from "lucide-react";
import { useState } from "react";
import { call, sentence, useQuery } from "../api/client";
import type { Verified } from "../api/types";
import { count } from "../format";
import { Button, Section } from "../ui/controls";
import { Empty, Loaded, Notice } from "../ui/states";
import { useAction } from "../ui/toasts";

const TIME = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

export function Audit({ app }: { app: string | null }) {
  const audit = useQuery("audit", { app });
  const [verified, setVerified] = useState<Verified>();
  const [busy, run] = useAction();
  return (
    <Section
      title="Audit record"
      about="The latest actions, with who took and who allowed or refused each. Tampering shows."
      actions={<Button busy={busy} onClick={() => run(() => call("verify_audit", {}).then(setVerified))}>Verify</Button>}
    >
      {verified && (
        <Notice tone={verified.problem ? "bad" : "good"}>
          {verified.problem ? sentence(`The record is broken: ${verified.problem}`) : `The record is whole: ${count(verified.entries, "action")}.`}
        </Notice>
      )}
      <Loaded query={audit}>
        {(rows) =>
          rows.length === 0 ? (
            <div className="dashed"><Empty icon={ScrollText} title="Nothing is on record yet" /></div>
          ) : (
            <table className="table">
              <thead>
                <tr><th>When</th><th>What</th><th>Who</th><th>Decided by</th></tr>
              </thead>
              <tbody>
                {rows.map((row) => (
                  <tr key={row.number}>
                    <td className="muted nowrap">{TIME.format(row.time)}</td>
                    <td>
                      {row.kind.replaceAll("_", " ")}
                      <small title={row.detail}>{row.detail.slice(0, 160)}</small>
                      {row.taint.length > 0 && <small>After reading {row.taint.join(", ")}</small>}
                    </td>
                    <td>{row.actor}</td>
                    <td>{row.approver && `${row.kind === "denial" ? "Refused" : "Allowed"}: ${row.approver}`}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          )
        }
      </Loaded>
    </Section>
  );
}
