// Generated images.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { test } from "node:test";
import { Client } from "./client.js";
import { recorder } from "./editors.js";
import { write } from "./model.js";
import { World } from "./world.js";

const png =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const SENT = [{ type: "image", data: png, mimeType: "image/png" }];
const images = (client: Client) =>
  client
    .updates("agent_message_chunk")
    .map(({ content }) => content)
    .filter(({ type }) => type === "image");

test("an image lands on disk beside the editor's writes, is sent, and is replayed while unchanged", async (t) => {
  const world = await World.with(t);
  const client = await Client.open(world, { editor: recorder() });
  await client.prompt([write("a.txt", "A\n"), { text: "[media-file: art/dot.png]", png }]);
  assert.deepEqual(client.writes, [["a.txt", "A\n"]]);
  assert.equal(fs.readFileSync(world.path("art/dot.png"), "base64"), png);
  assert.deepEqual(images(client), SENT);

  const load = () => {
    client.mark = client.log.length;
    const where = { sessionId: client.session, cwd: world.project, mcpServers: [] };
    return client.agent.request("session/load", where);
  };
  await load();
  assert.deepEqual(images(client), SENT);
  world.write("art/dot.png", "something else");
  await load();
  assert.deepEqual(images(client), []);
  assert.match(client.said, /unavailable/);
});

test("a held image is sent once it is applied, under its final name", async (t) => {
  const world = await World.with(t);
  const client = await Client.open(world, { editor: recorder(), args: ["--trust", "--review"] });
  await client.prompt([{ png }]);
  assert.deepEqual(images(client), []);
  world.write("generated-1.png", "the user's");
  await client.command("/apply");
  assert.deepEqual(images(client), SENT);
  assert.match(client.said, /Saved `+ ?generated-1-1\.png/);
  assert.equal(world.read("generated-1.png"), "the user's");
});
