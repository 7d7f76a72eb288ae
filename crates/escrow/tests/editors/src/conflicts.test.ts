// The ways out of a conflict between a turn and the user's unsaved text.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Client, type Setup } from "./client.js";
import { Zed } from "./editors.js";
import { read, write } from "./model.js";
import { World } from "./world.js";

const lines = (first: string, last: string) => `${first}\ntwo\nthree\nfour\nfive\nsix\n${last}\n`;

/** A held turn that disputes two places with a buffer. The saved file has no conflict. */
async function disputed(t: TestContext, setup: Setup = {}) {
  const world = await World.with(t, { "a.txt": lines("one", "seven") });
  const editor = new Zed();
  const type = (text: string) => editor.unsaved.set(world.path("a.txt"), text);
  const client = await Client.open(world, { editor, ...setup });
  await client.prompt([
    read("a.txt"),
    write("a.txt", lines("turn1", "turn7")),
    { text: "done", meanwhile: () => type(lines("mine1", "```mine7")) },
  ]);
  assert.deepEqual(client.writes, []);
  return { world, client, type };
}

test("a held turn names the ways out, and /diff shows both sides as text", async (t) => {
  const { client } = await disputed(t);
  const waysOut = /\/diff.*\/resolve.*--keep mine.*--keep turn.*\/merge/s;
  assert.match(client.said, /2 conflicts with your own edits/);
  assert.match(client.said, waysOut);
  await assert.rejects(client.command("/apply"), waysOut);
  await client.command("/status");
  assert.match(client.said, waysOut);
  await client.command("/diff");
  assert.deepEqual(client.diffs.slice(1), [
    ["a.txt", "mine1\ntwo\nthree\nfour\n", "turn1\ntwo\nthree\nfour\n"],
    ["a.txt", "four\nfive\nsix\n```mine7\n", "four\nfive\nsix\nturn7\n"],
  ]);
  assert.match(client.said, /Conflict 2 of 2: `a\.txt`, line 7.*Mine:\n\n````\n```mine7\n````.*turn7/s);
});

test("--keep settles all places, or each, through the editor", async (t) => {
  for (const [keep, text] of [
    ["turn", lines("turn1", "turn7")],
    ["mine,turn", lines("mine1", "turn7")],
  ]) {
    const { client } = await disputed(t);
    await client.command(`/apply --keep ${keep}`);
    assert.deepEqual(client.writes, [["a.txt", text]]);
  }
});

test("keeping mine leaves the buffer as it is, and nothing held", async (t) => {
  const { world, client } = await disputed(t);
  await client.command("/apply --keep mine");
  assert.deepEqual(client.writes, []);
  assert.equal(world.read("a.txt"), lines("one", "seven"));
  await client.command("/status");
  assert.match(client.said, /No turn of this conversation is held/);
});

test("a choice that is mistyped, or made before more typing, changes nothing", async (t) => {
  const { client, type } = await disputed(t);
  await client.command("/apply --keep both");
  assert.match(client.said, /Nothing was done/);
  await assert.rejects(client.command("/apply --keep mine,turn,mine"), /have 2 places/);
  await client.command("/diff");
  type(lines("unseen", "mine7"));
  await assert.rejects(client.command("/apply --keep turn,turn"), /not the ones reviewed/);
  assert(!client.log.some(({ method }) => method === "fs/write_text_file"));
});

test("/resolve asks at each place, and lands only when all are answered", async (t) => {
  const answers = ["turn", "reject", "turn", "mine"];
  const { client } = await disputed(t, { choose: () => answers.shift() ?? "reject" });
  await client.command("/resolve");
  assert.match(client.said, /still held/);
  assert.deepEqual(client.writes, []);
  await client.command("/resolve");
  assert.equal(client.permissions.length, 2);
  assert.match(JSON.stringify(client.permissions[0]?.toolCall), /"oldText":"mine1/);
  assert.deepEqual(client.writes, [["a.txt", lines("turn1", "```mine7")]]);
});

test("/resolve takes one answer for the rest, and ends on a cancel", async (t) => {
  let hangs = true;
  const choose = () => (hangs ? client.cancel().then(() => new Promise<string>(() => {})) : "turn-rest");
  const client: Client = (await disputed(t, { choose })).client;
  assert.equal(await client.command("/resolve"), "cancelled");
  hangs = false;
  await client.command("/resolve");
  assert.equal(client.permissions.length, 1);
  assert.deepEqual(client.writes, [["a.txt", lines("turn1", "turn7")]]);
});

test("/merge gives the model both sides, and the result waits for /apply", async (t) => {
  const { world, client } = await disputed(t);
  await client.prompt([read("a.txt"), write("a.txt", lines("both1", "both7"))], "/merge Use both.");
  assert.match(world.model.heard, /Merge the conflicts\. Use both\./);
  assert.match(world.model.results.at(-2) ?? "", /<<<<<<<.*mine1.*turn1.*>>>>>>>/s);
  assert.match(client.said, /conflicts are merged/);
  assert.deepEqual(client.writes, []);
  await client.command("/merge");
  assert.match(client.said, /has no conflict/);
  await client.command("/apply");
  assert.deepEqual(client.writes, [["a.txt", lines("both1", "both7")]]);
});
