import { hc } from "hono/client";
import type { routes } from "../../server/routes.ts";

async function fetchOrThrow(...request: Parameters<typeof fetch>) {
  const response = await fetch(...request);
  if (response.ok) return response;
  const answer: { message?: string } | null = await response.json().catch(() => null);
  throw new Error(answer?.message ?? `The server answered with status ${response.status}.`);
}

/** The server's routes, with their types. A call that fails throws an `Error` to show. */
export const api = hc<typeof routes>("/api", { fetch: fetchOrThrow });
