import { env } from "./env.js";

const vercelHosts = [env.VERCEL_PROJECT_PRODUCTION_URL, env.VERCEL_BRANCH_URL, env.VERCEL_URL];
const addresses = [env.BETTER_AUTH_URL, ...vercelHosts.map((host) => host && `https://${host}`)];

/** Where the built app is reached, its main address first. */
export const origins = addresses.flatMap((address) => (address?.match(/^https?:/) && URL.parse(address)?.origin) || []);

function findMissing() {
  if (!env.DATABASE_URL) return "DATABASE_URL to a Postgres connection string";
  if (import.meta.env.DEV) return null;
  if ((env.BETTER_AUTH_SECRET ?? "").length < 32) return "BETTER_AUTH_SECRET to 32 or more random characters";
  if (origins.length === 0) return "BETTER_AUTH_URL to the app's public address, such as https://example.com";
  return null;
}

const missing = findMissing();

/** Why the server cannot work yet. */
export const notReady = missing && `The server is not set up. Set ${missing}, and start it again.`;
