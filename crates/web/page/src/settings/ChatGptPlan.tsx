import { call } from "../api/client";
import type { ChatGptInfo } from "../api/types";
import { Button, Section } from "../ui/controls";
import { toast, useAction } from "../ui/toasts";
import { useSetup } from "./setup";
import { ManageUsage, useSignIn } from "./signIn";

export function ChatGptPlan({ chatgpt: { signed_in, account } }: { chatgpt: ChatGptInfo }) {
  const { reload } = useSetup();
  const signIn = useSignIn();
  const [busy, run] = useAction();
  const signOut = async () => {
    const warning = await call("sign_out", {});
    toast(warning ?? "Signed out of ChatGPT.", warning ? "warn" : "good");
    reload();
  };
  const about = signed_in ? <>Signed in{account && ` as ${account}`}. <ManageUsage /></> : "Requests then count towards your Plus or Pro plan, and need no key.";
  const actions = (
    <>
      {(signed_in || account) && <Button look="quiet" onClick={() => signIn("new")}>Use another account</Button>}
      {signed_in ? <Button busy={busy} onClick={() => run(signOut)}>Sign out</Button> : <Button onClick={() => signIn("saved")}>Continue with ChatGPT</Button>}
    </>
  );
  return <Section title="Use your ChatGPT plan" about={about} actions={actions} />;
}

/** Says, beside a composer, that the plan pays for its prompts. */
export function PlanInUse() {
  const setup = useSetup().data;
  if (!setup?.chatgpt.signed_in || !setup.model?.startsWith("chatgpt/")) return null;
  return <small className="plan-in-use">Using ChatGPT plan · <ManageUsage /></small>;
}
