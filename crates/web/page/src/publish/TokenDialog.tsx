import { useState } from "react";
import { call } from "../api/client";
import type { Service, ServiceAccount, ServiceInfo } from "../api/types";
import { Check, Field, More } from "../ui/controls";
import { Dialog } from "../ui/Dialog";

const WANTED: Record<Service, string> = {
  github: "a fine-grained token that can write Contents and Pull requests, and Administration to make repositories",
  neon: "an API key",
  supabase: "a personal access token",
  vercel: "a token for the team that will own the app",
};

interface Props {
  info: ServiceInfo;
  /** The account whose token is being replaced. */
  replaces?: ServiceAccount;
  onStored: (account: ServiceAccount) => void;
  onClose: () => void;
}

export function TokenDialog({ info: { service, name, hosted, token_page }, replaces, onStored, onClose }: Props) {
  const [token, setToken] = useState("");
  const [address, setAddress] = useState(replaces && replaces.address !== hosted ? replaces.address : "");
  const [usesGh, setUsesGh] = useState(false);
  const [selfHosted, setSelfHosted] = useState(replaces?.self_hosted ?? false);
  const [hasAddress] = useState(address !== "");
  const run = () => call("add_token", { service, token: usesGh ? null : token, address: address.trim() || null, self_hosted: selfHosted }).then(onStored);
  return (
    <Dialog title={`Sign in to ${name}`} onClose={onClose} confirm={{ label: "Sign in", run }}>
      {!selfHosted && <p><a href={token_page} target="_blank" rel="noreferrer">On {name}</a>, make {WANTED[service]}. Then paste it here.</p>}
      {!usesGh && (
        <Field label={selfHosted ? "Service key" : "Token"} type="password" required hint="It is stored encrypted on this computer, and never shown again." value={token} onChange={setToken} />
      )}
      {service === "github" && <Check checked={usesGh} onChange={setUsesGh}>Use my login of the <code>gh</code> command instead</Check>}
      <More label="Another server" open={hasAddress}>
        <Field label="API address" type="url" placeholder={hosted} required={selfHosted} hint="The token is sent there, and nowhere else." value={address} onChange={setAddress} />
        {service === "supabase" && <Check checked={selfHosted} onChange={setSelfHosted}>This is the gateway of a self-hosted Supabase</Check>}
      </More>
    </Dialog>
  );
}
