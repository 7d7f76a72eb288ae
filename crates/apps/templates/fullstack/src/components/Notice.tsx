import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";

/** Says what went wrong. With nothing to say, it shows nothing. */
export default function Notice({ children }: { children?: ReactNode }) {
  if (!children) return null;
  return (
    <p role="alert" className="flex gap-2 rounded-lg bg-red-500/10 px-3 py-2 text-sm text-red-800 dark:text-red-200">
      <CircleAlert className="mt-0.5 size-4 shrink-0" aria-hidden />
      {children}
    </p>
  );
}
