import { Hono } from "hono";
import { signedIn } from "./auth.ts";
import { query } from "./db.ts";

/** The app's own API, under `/api`. */
export const routes = new Hono().get("/me", signedIn, async (c) => {
  const [row] = await query<{ sessions: number }>(
    `select count(*)::int as sessions from session where "userId" = $1 and "expiresAt" > now()`,
    [c.var.user.id],
  );
  return c.json({ since: c.var.user.createdAt, sessions: row.sessions });
});
