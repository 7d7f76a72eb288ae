import { call } from "../api/client";
import type { HeldTurnAction } from "../api/types";
import { useApp } from "../app/context";

/** Gives the person's say over a turn of the open chat. */
export function useSettle(turn: string) {
  const { app, chat } = useApp();
  return (verdict: HeldTurnAction) => call("settle_turn", { app, chat, turn, verdict });
}
