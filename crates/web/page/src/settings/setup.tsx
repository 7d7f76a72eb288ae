import { createContext, type ReactNode, use, useEffect } from "react";
import { type Query, useQuery } from "../api/client";
import type { Setup } from "../api/types";

const SetupContext = createContext<Query<Setup>>({ data: undefined, error: undefined, reload: () => undefined });

export function SetupProvider({ children }: { children: ReactNode }) {
  const setup = useQuery("setup", {});
  const { reload } = setup;
  const unready = !!setup.data?.problem;
  // Whoever comes back from another window may have started a local model there.
  useEffect(() => {
    if (!unready) return;
    addEventListener("focus", reload);
    return () => removeEventListener("focus", reload);
  }, [unready, reload]);
  return <SetupContext value={setup}>{children}</SetupContext>;
}

/** The model of the next turn, and the providers. */
export function useSetup(): Query<Setup> {
  return use(SetupContext);
}
