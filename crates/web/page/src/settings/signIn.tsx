import { createContext, type ReactNode, use, useState } from "react";
import { call, messageOf } from "../api/client";
import { Button, Field, More, Spinner } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Notice } from "../ui/states";
import { attempt, toast } from "../ui/toasts";
import { useSetup } from "./setup";

type SignIn = (account: "saved" | "new") => void;

const SignInContext = createContext<SignIn>(() => undefined);

/** Starts a sign-in with ChatGPT. */
export function useSignIn(): SignIn {
  return use(SignInContext);
}

export function ManageUsage() {
  return <a href={useSetup().data?.chatgpt.usage_url} target="_blank" rel="noreferrer">Manage usage</a>;
}

function Waiting({ address }: { address: string }) {
  const [pasted, setPasted] = useState("");
  const [error, setError] = useState<string>();
  const cancel = () => attempt(call("cancel_sign_in", {}));
  const paste = () => void call("paste_sign_in", { address: pasted }).catch((failure: unknown) => setError(messageOf(failure)));
  return (
    <Dialog title="Sign in with ChatGPT" onClose={cancel} status={error && <Notice tone="bad">{error}</Notice>}>
      <p className="row" role="status"><Spinner />Finish signing in, in the tab that opened.</p>
      <p className="muted">If none did, <a href={address} target="_blank" rel="noreferrer">open the sign-in page</a>.</p>
      <More label="The last page did not load">
        <Field
          label="That page’s address"
          hint="This happens when Escrow runs on another computer. Copy the address from that tab."
          value={pasted}
          onChange={setPasted}
          onKeyDown={(event) => event.key === "Enter" && paste()}
        />
        <div className="row end"><Button disabled={!pasted.trim()} onClick={paste}>Finish signing in</Button></div>
      </More>
    </Dialog>
  );
}

function Welcome({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="You’re using your ChatGPT plan" onClose={onClose}>
      <p>Eligible usage in Escrow uses your ChatGPT plan. <ManageUsage /> in your ChatGPT settings.</p>
      <div className="row end"><Button look="primary" onClick={onClose}>Got it</Button></div>
    </Dialog>
  );
}

/** It stands above the screens, because the button that starts a sign-in goes away when that succeeds. */
export function SignInProvider({ children }: { children: ReactNode }) {
  const { reload } = useSetup();
  const [address, setAddress] = useState<string>();
  const [welcoming, setWelcoming] = useState(false);
  const signIn = async (new_account: boolean) => {
    const own = await call("begin_sign_in", { new_account });
    setAddress(own);
    open(own, "_blank", "noopener,noreferrer");
    try {
      const end = await call("finish_sign_in", {});
      if (end === "first") setWelcoming(true);
      if (end === "again") toast("Signed in with ChatGPT.");
    } finally {
      // A second click may have begun another sign-in, whose dialog must stay.
      setAddress((shown) => (shown === own ? undefined : shown));
      reload();
    }
  };
  return (
    <SignInContext value={(account) => attempt(signIn(account === "new"))}>
      {children}
      {address && <Waiting key={address} address={address} />}
      {welcoming && <Welcome onClose={() => setWelcoming(false)} />}
    </SignInContext>
  );
}
