import { Eye, History, MessageSquare } from "lucide-react";
import Card from "@/components/Card";

const steps = [
  { Icon: MessageSquare, title: "Describe it", text: "Say what you want in your own words." },
  { Icon: Eye, title: "Watch it run", text: "Each change shows up here as it lands." },
  { Icon: History, title: "Keep or undo", text: "Every step is a version you can go back to." },
];

export default function Home() {
  return (
    <main className="mx-auto flex min-h-dvh max-w-3xl flex-col justify-center gap-10 px-6 py-16">
      <header className="text-center">
        <h1 className="text-4xl font-semibold tracking-tight">Your app starts here</h1>
        <p className="mt-3 text-lg text-muted">This page is waiting for your first idea.</p>
      </header>
      <div className="grid gap-4 sm:grid-cols-3">
        {steps.map(({ Icon, title, text }) => (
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
