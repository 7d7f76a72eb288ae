import { createHash } from "node:crypto";
import { type BetterAuthOptions, betterAuth } from "better-auth";
import { createMiddleware } from "hono/factory";
import { HTTPException } from "hono/http-exception";
import { pool } from "./db.ts";
import { env } from "./env.js";
import { origins } from "./settings.ts";

const folderId = createHash("sha256").update(process.cwd()).digest("hex");

const place: BetterAuthOptions = import.meta.env.DEV
  ? { secret: folderId, baseURL: { allowedHosts: ["127.0.0.1:*", "localhost:*"], protocol: "http" } }
  : { secret: env.BETTER_AUTH_SECRET, baseURL: origins[0], trustedOrigins: origins, rateLimit: { enabled: true } };

function create() {
  return betterAuth({
    ...place,
    database: pool,
    emailAndPassword: { enabled: true },
    telemetry: { enabled: false },
    advanced: {
      // A browser shares cookies between the ports of one host, so each app in development names its own.
      cookiePrefix: import.meta.env.DEV ? `app-${folderId.slice(0, 8)}` : "app",
      // The check would remember a missing table until a restart, even after the migration.
      database: { validateSchema: false },
    },
  });
}

let instance: ReturnType<typeof create> | undefined;

/** Made at first use, when the settings are known to be there. */
export const auth = () => (instance ??= create());

export type User = ReturnType<typeof create>["$Infer"]["Session"]["user"];

/** Refuses a request from nobody, and otherwise sets `c.var.user`. */
export const signedIn = createMiddleware<{ Variables: { user: User } }>(async (c, next) => {
  const session = await auth().api.getSession({ headers: c.req.raw.headers });
  if (!session) throw new HTTPException(401, { message: "Sign in first." });
  c.set("user", session.user);
  await next();
});
