import { Plug, Plus } from "lucide-react";
import { useState } from "react";
import { call, sentence, useQuery } from "../api/client";
import type { McpInfo, McpPlace } from "../api/types";
import { count } from "../format";
import { go, useRoute } from "../route";
import { Badge, Button, Field, Section } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Empty, Loaded, Notice } from "../ui/states";
import { toast, useAction } from "../ui/toasts";
import { type Draft, fromLink, words } from "./mcpLink";

function AddDialog({ linked, onClose, onAdded }: { linked?: Draft; onClose: () => void; onAdded: () => void }) {
  const [draft, setDraft] = useState(linked ?? { name: "", target: "", variables: "" });
  const [pasted, setPasted] = useState(false);
  const [network, setNetwork] = useState("");
  const remote = /^https?:\/\//.test(draft.target.trim());
  const setTarget = (target: string) => {
    const link = /[?&]config=/.test(target) ? fromLink(new URLSearchParams(target.split("?").at(-1))) : undefined;
    setDraft(link ?? { ...draft, target });
    if (link) setPasted(true);
  };
  const run = async () => {
    const lines = draft.variables.split("\n").filter((line) => line.trim());
    if (lines.some((line) => !line.includes("="))) throw new Error("Write each line as NAME=value.");
    const variables = lines.map((line): [string, string] => [line.slice(0, line.indexOf("=")).trim(), line.slice(line.indexOf("=") + 1).trim()]);
    const place: McpPlace = remote ? { type: "remote", url: draft.target.trim() } : { type: "local", words: words(draft.target), network: words(network) };
    (await call("add_mcp_server", { name: draft.name.trim(), place, variables })).forEach((warning) => toast(warning, "warn"));
    onAdded();
  };
  return (
    <Dialog title="Add an MCP server" onClose={onClose} confirm={{ label: "Add server", run }}>
      {(linked ?? pasted) && <Notice tone="warn">A link filled this in. Read it first: nothing is added or started until you say so.</Notice>}
      <Field label="Name" required value={draft.name} onChange={(name) => setDraft({ ...draft, name })} />
      <label className="field">
        Command, address or install link
        <textarea required rows={3} spellCheck={false} placeholder="npx -y some-mcp-server" value={draft.target} onChange={(event) => setTarget(event.target.value)} />
      </label>
      <label className="field">
        {remote ? "Headers" : "Variables"}
        <textarea rows={3} spellCheck={false} placeholder="NAME=value" value={draft.variables} onChange={(event) => setDraft({ ...draft, variables: event.target.value })} />
      </label>
      {!remote && <Field label="Hosts that it may reach" placeholder="None" hint="It runs confined. Separate hosts with spaces." value={network} onChange={setNetwork} />}
    </Dialog>
  );
}

function Server({ server, onChange }: { server: McpInfo; onChange: () => void }) {
  const [busy, run] = useAction();
  const { name } = server;
  const login = async () => {
    const address = await call("login_mcp_server", { name });
    if (address) open(address, "_blank", "noopener,noreferrer");
    else toast("Logged in.");
  };
  return (
    <li>
      <div className="grow">
        <strong>{name}</strong> <Badge tone={server.tools.length > 0 ? "good" : "neutral"}>{server.state}</Badge>
        <small className="clip" title={server.target}>{server.target}</small>
        {server.tools.length > 0 && <small className="clip" title={server.tools.join(", ")}>{count(server.tools.length, "tool")}: {server.tools.join(", ")}</small>}
        {server.warnings.map((warning) => <p key={warning} className="minus">{sentence(warning)}</p>)}
      </div>
      {/^https?:/.test(server.target) && <Button look="quiet" disabled={busy} onClick={() => run(login)}>Log in</Button>}
      <Button disabled={busy} onClick={() => run(() => call("remove_mcp_server", { name }).then(onChange))}>Remove</Button>
    </li>
  );
}

export function Mcp({ app }: { app: string | null }) {
  const servers = useQuery("mcp_servers", { app });
  const { query } = useRoute();
  const linked = fromLink(query);
  const [adding, setAdding] = useState(false);
  const close = () => {
    setAdding(false);
    if (linked) go("/settings/mcp");
  };
  return (
    <Section title="MCP servers" about="More tools for the model. A chat asks before it first uses a server." actions={<Button icon={Plus} onClick={() => setAdding(true)}>Add server</Button>}>
      {query.has("config") && !linked && <Notice tone="bad">That link does not describe a server. Nothing was added.</Notice>}
      <Loaded query={servers}>
        {(all) =>
          all.length === 0 ? (
            <div className="dashed"><Empty icon={Plug} title="No servers yet">Add one by its command or address, or paste an install link.</Empty></div>
          ) : (
            <ul className="list">{all.map((server) => <Server key={server.name} server={server} onChange={servers.reload} />)}</ul>
          )
        }
      </Loaded>
      {(adding || linked) && <AddDialog key={query.toString()} linked={linked} onClose={close} onAdded={servers.reload} />}
    </Section>
  );
}
