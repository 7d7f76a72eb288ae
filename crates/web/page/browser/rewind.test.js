// Going back to an earlier prompt.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { launch, open, script, serve, steps, until, write } from "./support.js";

const server = await serve({ config: `[consent]\ncheck_app = "never"` });
const tab = await open(await launch(), server);
const { page, chat, dialog } = tab;
const box = page.getByLabel("Prompt", { exact: true });
const prompts = (count) => until(`${count} prompts`, async () => (await chat.locator(".prompt").count()) === count);
const git = async (...args) => execFileSync("git", args, { cwd: await tab.path(""), encoding: "utf8" });

async function choose(name) {
  await tab.click("Go back");
  await dialog.getByRole("radio", { name }).check();
}

async function confirm(label) {
  await tab.click(label, dialog);
  await dialog.waitFor({ state: "detached" });
}

await steps(tab, {
  async "the app and the chat go back, and the prompt returns"() {
    await page.getByLabel("Template").selectOption("html");
    await page.getByLabel("Describe your app").fill("A note");
    await tab.turn(() => tab.click("Create app"), write("note.txt", "one\n"));
    await tab.turn("Make it two", write("note.txt", "two\n"));
    await tab.turn("Make it three", write("note.txt", "three\n"), write("more.txt", "x\n"));
    await choose("Make it two");
    await tab.sees("2 prompts, and the changes to 2 files", dialog);
    await tab.inspect("rewind");
    await confirm("Rewind");
    await prompts(1);
    assert.deepEqual([await tab.read("note.txt"), await box.inputValue()], ["one\n", "Make it two"]);
    assert.deepEqual([await git("status", "--porcelain"), await git("show", "HEAD~1:note.txt")], ["", "two\n"]);
  },

  async "it is redone after a reload"() {
    await page.reload();
    await prompts(1);
    await choose("Redo");
    await confirm("Redo");
    await prompts(3);
    assert.deepEqual([await tab.read("note.txt"), await git("status", "--porcelain")], ["three\n", ""]);
  },

  async "a held step stays within reach, and the next prompt does not join it"() {
    await page.getByLabel("Mode", { exact: true }).selectOption("review");
    await tab.turn("Hold this", write("held.txt", "x\n"));
    await choose("Hold this");
    await tab.sees("The held changes are kept", dialog);
    await confirm("Rewind");
    await tab.sees("Held from before you went back");
    await tab.inspect("rewind-held");
    await page.getByLabel("Mode", { exact: true }).selectOption("build");
    await tab.turn("Something else", write("else.txt", "x\n"));
    assert.doesNotMatch(JSON.stringify(await script()), /Hold this/);
    assert.deepEqual([await tab.read("else.txt"), existsSync(await tab.path("held.txt"))], ["x\n", false]);
    await tab.click("Apply", chat);
    await until("the held file", async () => existsSync(await tab.path("held.txt")));
  },
});
await server.stop();
