// The user's checks, in an editor.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "./client.js";
import { Zed } from "./editors.js";
import { shell } from "./model.js";
import { World } from "./world.js";

test("checks show as calls, and /diff and /status point out a deleted test", async (t) => {
  const world = await World.with(t, { "a.test.js": "it('adds', f);\n" });
  const client = await Client.open(world, { args: ["--trust", "--check", "ls a.test.js"] });
  assert.equal(await client.prompt([shell("rm a.test.js")]), "end_turn");
  assert.match(JSON.stringify(client.log), /"title":"Check `ls a\.test\.js`"/);
  assert.match(client.said, /This turn is held.*failed: exit code 2/s);
  for (const command of ["/diff", "/status"]) {
    await client.command(command);
    assert.match(client.said, /Checks and tests:.*deletes the test file/s);
  }
});

test("a check sees the unsaved text that the landing merges", async (t) => {
  const world = await World.with(t, { "a.txt": "1\n2\n3\n4\n5\n" });
  const editor = new Zed();
  const check = "grep turn a.txt && grep unsaved a.txt";
  const client = await Client.open(world, { editor, args: ["--trust", "--check", check] });
  const meanwhile = () => editor.unsaved.set(world.path("a.txt"), "1\n2\n3\n4\nunsaved\n");
  await client.prompt([shell("sed -i s/1/turn/ a.txt"), { text: "done", meanwhile }]);
  assert.deepEqual(client.writes, [["a.txt", "turn\n2\n3\n4\nunsaved\n"]]);
});
