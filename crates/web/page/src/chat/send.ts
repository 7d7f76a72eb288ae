import { call } from "../api/client";
import type { ChatRequest } from "../api/types";
import { readStored } from "../stored";
import type { Mode } from "./ModePicker";

/** Where a chat's chosen mode is stored. */
export function modeKey(chat: string): string {
  return `mode.${chat}`;
}

/** Every request goes with the chat's mode, so that in Review no button lands a change unseen. */
export function sendTo(app: string, chat: string, request: ChatRequest, mode = readStored<Mode>(modeKey(chat), "build")) {
  return call("send", { app, chat, request, mode: mode === "review" ? "build" : mode, review: mode === "review" });
}
