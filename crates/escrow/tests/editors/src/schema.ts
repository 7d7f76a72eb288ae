// Checks each message from the agent against the protocol's published schema.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { Ajv2020 } from "ajv/dist/2020.js";

export interface Message {
  jsonrpc: string;
  id?: number | string | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string };
}

const schema: { $defs: Record<string, { "x-method"?: string }> } = createRequire(import.meta.url)(
  "@agentclientprotocol/sdk/schema/v1/schema.json",
);
const ajv = new Ajv2020({
  strict: false,
  validateFormats: false,
  inlineRefs: false,
  code: { optimize: false },
});
ajv.addSchema({ $defs: schema.$defs }, "acp");

/** The schema's root also takes any extension method, so a message is held to its own method's definition. */
function definition(method: string | undefined, isResponse: boolean): string {
  const found = Object.entries(schema.$defs).find(
    ([name, body]) => method && body["x-method"] === method && name.endsWith("Response") === isResponse,
  );
  assert(found, `the schema has no method ${method}`);
  return found[0];
}

/** `asked` is the method of the request that `message` answers, if it is an answer. */
export function conform(message: Message, asked?: string) {
  assert.equal(message.jsonrpc, "2.0");
  const [name, value] = message.method
    ? [definition(message.method, false), message.params]
    : message.error
      ? ["Error", message.error]
      : [definition(asked, true), message.result];
  const validate = ajv.getSchema(`acp#/$defs/${name}`);
  assert(
    validate?.(value),
    `not a valid ${name}: ${JSON.stringify(value)}\n${ajv.errorsText(validate?.errors)}`,
  );
}
