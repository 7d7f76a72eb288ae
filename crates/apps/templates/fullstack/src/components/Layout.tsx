import { CircleUser } from "lucide-react";
import { Link, Outlet } from "react-router";
import { auth } from "@/lib/auth";

const appName = document.title;

export default function Layout() {
  const { data, isPending } = auth.useSession();
  return (
    <div className="flex min-h-dvh flex-col">
      <header className="border-b border-line bg-surface">
        <nav className="mx-auto flex h-14 max-w-5xl items-center gap-4 px-6 text-sm font-medium">
          <Link to="/" className="mr-auto truncate text-base font-semibold">
            {appName}
          </Link>
          {data && (
            <Link to="/account" className="flex min-w-0 items-center gap-2 hover:text-accent">
              <CircleUser className="size-5 shrink-0" aria-hidden />
              <span className="truncate">{data.user.name || data.user.email}</span>
            </Link>
          )}
          {!data && !isPending && (
            <>
              <Link to="/sign-in" className="shrink-0 hover:text-accent">
                Sign in
              </Link>
              <Link to="/sign-up" className="shrink-0 rounded-lg bg-accent px-3 py-1.5 text-on-accent hover:opacity-90">
                Sign up
              </Link>
            </>
          )}
        </nav>
      </header>
      <Outlet />
    </div>
  );
}
