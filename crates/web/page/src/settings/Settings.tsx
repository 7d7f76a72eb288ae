import { ArrowLeft, Cloud, Cpu, LockKeyhole, type LucideIcon, Plug, ScrollText } from "lucide-react";
import { type ComponentType, useState } from "react";
import { useQuery } from "../api/client";
import { wayBack } from "../route";
import { Empty } from "../ui/states";
import { TopBar } from "../ui/TopBar";
import { Accounts } from "./Accounts";
import { Audit } from "./Audit";
import { Grants } from "./Grants";
import { Mcp } from "./Mcp";
import { Models } from "./Models";

function Permissions({ app }: { app: string | null }) {
  return app ? <Grants app={app} /> : <Empty icon={LockKeyhole} title="Permissions belong to an app">Make or import one first.</Empty>;
}

interface SettingsSection {
  id: string;
  label: string;
  icon: LucideIcon;
  /** Whether it is shown for one app, and if so whether it can also be for all. */
  scope?: "one" | "any";
  Content: ComponentType<{ app: string | null }>;
}

const MODELS: SettingsSection = { id: "models", label: "Models", icon: Cpu, Content: Models };
const SECTIONS: SettingsSection[] = [
  MODELS,
  { id: "accounts", label: "Accounts", icon: Cloud, Content: Accounts },
  { id: "mcp", label: "MCP servers", icon: Plug, scope: "any", Content: Mcp },
  { id: "permissions", label: "Permissions", icon: LockKeyhole, scope: "one", Content: Permissions },
  { id: "audit", label: "Audit record", icon: ScrollText, scope: "any", Content: Audit },
];

export function Settings({ section }: { section: string | undefined }) {
  const { Content, scope, ...current } = SECTIONS.find(({ id }) => id === section) ?? MODELS;
  const apps = useQuery("home", {}).data?.apps.filter((app) => !app.missing) ?? [];
  const [chosen, setChosen] = useState("");
  const app = chosen || (scope === "one" && apps[0]?.id) || null;
  return (
    <div className="screen">
      <TopBar title="Settings" />
      <div className="settings">
        <nav aria-label="Settings">
          <a href={wayBack()}>
            <ArrowLeft aria-hidden />
            Back
          </a>
          {SECTIONS.map(({ id, label, icon: Icon }) => (
            <a key={id} href={`#/settings/${id}`} aria-current={id === current.id ? "page" : undefined}>
              <Icon aria-hidden />
              {label}
            </a>
          ))}
        </nav>
        <main className="sheet">
          {scope && apps.length > 0 && (
            <label className="row muted">
              Show for
              <select value={app ?? ""} onChange={(event) => setChosen(event.target.value)}>
                {scope === "any" && <option value="">All apps</option>}
                {apps.map(({ id, name }) => <option key={id} value={id}>{name}</option>)}
              </select>
            </label>
          )}
          <Content app={app} />
        </main>
      </div>
    </div>
  );
}
