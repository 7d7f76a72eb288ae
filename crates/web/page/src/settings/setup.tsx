import { createContext, type ReactNode, use } from "react";
import { type Query, sentence, useQuery } from "../api/client";
import type { Setup } from "../api/types";
import { Notice } from "../ui/states";

const SetupContext = createContext<Query<Setup>>({ data: undefined, error: undefined, reload: () => undefined });

export function SetupProvider({ children }: { children: ReactNode }) {
  return <SetupContext value={useQuery("setup", {})}>{children}</SetupContext>;
}

/** The model of the next turn, and the providers. */
export function useSetup(): Query<Setup> {
  return use(SetupContext);
}

export function SetupNotice() {
  const problem = useSetup().data?.problem;
  if (!problem) return null;
  return <Notice tone="warn" actions={<a className="button plain" href="#/settings/models">Set up</a>}>{sentence(problem)}</Notice>;
}
