import { type ReactNode, useState } from "react";
import { Link, Navigate, useLocation } from "react-router";
import { auth } from "@/lib/auth";
import Button from "./Button";
import Card from "./Card";
import Notice from "./Notice";

type Props = {
  title: string;
  action: string;
  other: { question: string; label: string; to: string };
  submit: (field: (name: string) => string) => Promise<{ error: { message?: string } | null }>;
  children: ReactNode;
};

/** What signing in and signing up share. Afterwards it leads to the page that the user came for. */
export default function AuthForm({ title, action, other, submit, children }: Props) {
  const session = auth.useSession();
  const state: { from?: string } | null = useLocation().state;
  const [error, setError] = useState<string>();
  const [busy, setBusy] = useState(false);
  if (session.data) return <Navigate to={state?.from ?? "/"} replace />;

  async function send(form: FormData) {
    setBusy(true);
    setError(undefined);
    try {
      const answer = await submit((name) => String(form.get(name)));
      if (answer.error) setError(answer.error.message || "That did not work. Try again in a moment.");
    } catch {
      setError("The server could not be reached. Check your connection, and try again.");
    }
    setBusy(false);
  }

  return (
    <main className="mx-auto flex w-full max-w-md grow flex-col justify-center gap-6 px-6 py-10">
      <h1 className="text-center text-2xl font-semibold tracking-tight">{title}</h1>
      <Card>
        <form
          className="flex flex-col gap-4"
          onSubmit={(event) => {
            event.preventDefault();
            void send(new FormData(event.currentTarget));
          }}
        >
          {children}
          <Notice>{error ?? session.error?.message}</Notice>
          <Button type="submit" disabled={busy} className="py-2.5">
            {action}
          </Button>
        </form>
      </Card>
      <p className="text-center text-sm text-muted">
        {other.question}{" "}
        <Link to={other.to} state={state} className="text-accent underline underline-offset-4">
          {other.label}
        </Link>
      </p>
    </main>
  );
}
