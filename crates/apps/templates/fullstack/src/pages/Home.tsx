import { Database, KeyRound, Server } from "lucide-react";
import Card from "@/components/Card";
import Notice from "@/components/Notice";
import { auth } from "@/lib/auth";

const parts = [
  { Icon: KeyRound, title: "Sign-in", text: "People can already make an account. Try it above." },
  { Icon: Database, title: "A database", text: "Ask for anything that should be remembered." },
  { Icon: Server, title: "A server", text: "Private keys and rules stay out of the browser." },
];

export default function Home() {
  const { data, error } = auth.useSession();
  return (
    <main className="mx-auto flex max-w-3xl grow flex-col justify-center gap-10 px-6 py-16">
      <header className="text-center">
        <h1 className="text-4xl font-semibold tracking-tight">{data ? `Hello, ${data.user.name}` : "Your app starts here"}</h1>
        <p className="mt-3 text-lg text-muted">This page is waiting for your first idea.</p>
      </header>
      <Notice>{error?.message}</Notice>
      <div className="grid gap-4 sm:grid-cols-3">
        {parts.map(({ Icon, title, text }) => (
          <Card key={title}>
            <Icon className="size-5 text-accent" aria-hidden />
            <h2 className="mt-3 font-medium">{title}</h2>
            <p className="mt-1 text-sm text-muted">{text}</p>
          </Card>
        ))}
      </div>
    </main>
  );
}
