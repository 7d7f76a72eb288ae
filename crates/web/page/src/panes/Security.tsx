import { ShieldCheck, ShieldQuestion } from "lucide-react";
import type { Severity } from "../api/types";
import { openFile, useApp } from "../app/context";
import { ago, count } from "../format";
import { Badge, Button, Section, type Tone } from "../ui/controls";
import { Markdown } from "../ui/Markdown";
import { Empty } from "../ui/states";
import { attempt, useAction } from "../ui/toasts";

const TONES: Record<Severity, Tone> = { critical: "bad", high: "bad", medium: "warn", low: "neutral" };

export function Security() {
  const { live, send } = useApp();
  const [busy, run] = useAction();
  const review = live.security;
  return (
    <div className="sheet">
      <Section
        title="Security review"
        about={review ? `${count(review.findings.length, "finding")}, ${ago(review.time)}. A model can miss things.` : "The model reads the app for weak spots, and changes nothing."}
        actions={<Button look={review ? "plain" : "primary"} busy={busy} onClick={() => run(() => send({ type: "security_review" }))}>{review ? "Review again" : "Start a review"}</Button>}
      >
        {review?.findings.length ? (
          <ul className="list">
            {review.findings.map((finding, index) => (
              <li key={index} className="finding">
                <div className="row">
                  <Badge tone={TONES[finding.level]}>{finding.level}</Badge>
                  <strong className="grow">{finding.title}</strong>
                  <Button onClick={() => attempt(send({ type: "fix_finding", finding }))}>Fix this</Button>
                </div>
                <Markdown text={finding.detail} />
                <div className="row wrap">
                  {finding.files.map((path) => <button key={path} type="button" className="link" onClick={() => openFile({ path: path.replace(/:[\d:-]+$/, "") })}>{path}</button>)}
                </div>
              </li>
            ))}
          </ul>
        ) : (
          <div className="dashed">
            {review ? <Empty icon={ShieldCheck} title="No findings" /> : <Empty icon={ShieldQuestion} title="Not reviewed yet">It is worth doing before you publish.</Empty>}
          </div>
        )}
      </Section>
    </div>
  );
}
