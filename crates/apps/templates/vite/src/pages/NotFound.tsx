import { Link } from "react-router";

export default function NotFound() {
  return (
    <main className="flex min-h-dvh flex-col items-center justify-center gap-3 px-6 text-center">
      <h1 className="text-2xl font-semibold">There is no page here</h1>
      <Link to="/" className="text-accent underline underline-offset-4">
        Go to the home page
      </Link>
    </main>
  );
}
