import { FolderInput, LayoutGrid } from "lucide-react";
import { useState } from "react";
import { sentence, useQuery } from "../api/client";
import type { AppInfo } from "../api/types";
import { AppMenu } from "../app/AppMenu";
import { ago } from "../format";
import { SetupNotice } from "../settings/SetupNotice";
import { Badge, Button, Section } from "../ui/controls";
import { Empty, Loaded, Notice } from "../ui/states";
import { TopBar } from "../ui/TopBar";
import { ImportDialog } from "./ImportDialog";
import { Start } from "./Start";

const SEARCH_FROM = 7;

function AppCard({ app, onChange }: { app: AppInfo; onChange: () => void }) {
  const hue = [...app.name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);
  return (
    <li className="app-card">
      <span className="app-mark" style={{ background: `oklch(0.48 0.09 ${hue})` }} aria-hidden>
        {[...app.name][0]?.toUpperCase()}
      </span>
      <div className="grow">
        <a className="clip" href={`#/app/${app.id}`} title={app.folder}>
          {app.name}
        </a>
        <small>{app.missing ? <Badge tone="bad">Folder is missing</Badge> : `Changed ${ago(app.changed)}`}</small>
      </div>
      <AppMenu app={app} onChange={onChange} />
    </li>
  );
}

export function Home() {
  const home = useQuery("home", {});
  const [importing, setImporting] = useState(false);
  const [search, setSearch] = useState("");
  const actions = (
    <>
      {(home.data?.apps.length ?? 0) >= SEARCH_FROM && (
        <input type="search" aria-label="Find an app" placeholder="Find an app" value={search} onChange={(event) => setSearch(event.target.value)} />
      )}
      <Button icon={FolderInput} onClick={() => setImporting(true)}>
        Import
      </Button>
    </>
  );
  return (
    <div className="screen">
      <TopBar />
      <main className="scroll">
        <div className="home">
          <div className="hero">
            <h1>What do you want to build?</h1>
            <p className="muted">Describe it in a sentence. Watch it run, and keep or undo each step.</p>
          </div>
          <SetupNotice />
          {home.data?.missing.map((missing) => (
            <Notice key={missing.program} tone="warn">
              <strong>{missing.problem}</strong> {missing.fix}
            </Notice>
          ))}
          <Start templates={home.data?.templates ?? []} />
          <Section title="Your apps" actions={actions}>
            {home.data?.unreadable.map((why) => <Notice key={why} tone="warn">One app is not listed. {sentence(why)}</Notice>)}
            <Loaded query={home}>
              {({ apps }) => {
                const shown = apps.filter((app) => app.name.toLowerCase().includes(search.toLowerCase()));
                return shown.length === 0 ? (
                  <div className="dashed">
                    <Empty icon={LayoutGrid} title={apps.length === 0 ? "No apps yet" : "No app has that name"}>
                      Describe one above, or import a folder or a git repository.
                    </Empty>
                  </div>
                ) : (
                  <ul className="app-grid">
                    {shown.map((app) => <AppCard key={app.id} app={app} onChange={home.reload} />)}
                  </ul>
                );
              }}
            </Loaded>
          </Section>
        </div>
      </main>
      {importing && <ImportDialog onClose={() => setImporting(false)} />}
    </div>
  );
}
