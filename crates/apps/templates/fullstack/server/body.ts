import { zValidator } from "@hono/zod-validator";
import { HTTPException } from "hono/http-exception";
import type { z } from "zod";

/** Refuses a JSON body that does not fit `schema`. The route reads it with `c.req.valid("json")`. */
export function body<Schema extends z.ZodType>(schema: Schema) {
  return zValidator("json", schema, (result) => {
    if (result.success) return;
    const faults = result.error.issues.map(({ path, message }) => [...path, message].join(": "));
    throw new HTTPException(400, { message: faults.join("; ") });
  });
}
