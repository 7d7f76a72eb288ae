// Plain JavaScript, because `npm run migrate` runs it without a build.
import { existsSync, readFileSync } from "node:fs";
import { parseEnv } from "node:util";

/** The environment outranks `.env.local`, which outranks `.env`. */
function load() {
  for (const file of [".env.local", ".env"].filter((name) => existsSync(name))) {
    const text = new TextDecoder().decode(readFileSync(file));
    for (const [name, value] of Object.entries(parseEnv(text))) process.env[name] ??= value;
  }
  return process.env;
}

export const env = load();
