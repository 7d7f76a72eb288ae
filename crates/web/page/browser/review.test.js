// A person's say over a turn: conflicts, local files, set-aside work and the undo of one file.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { call, folder, launch, open, script, serve, steps, until, write } from "./support.js";

const HOSTILE = `<img src=x onerror="window.ran=1">`;
const index = (title, footer) => `<!doctype html>\n<h1>${title}</h1>\n<p>Bread</p>\n<p>Cake</p>\n<p>Tea</p>\n<footer>${footer}</footer>\n`;
const shell = (command) => call("shell", { command });
const rewrite = (text) => [call("read_file", { path: "index.html" }), write("index.html", text)];

const root = folder("bakery", { "index.html": index("Bakery", "Open"), ".gitignore": "dist\nout\n*.log\nnode_modules\n" });
const has = (path) => existsSync(join(root, path));
const read = (path) => readFileSync(join(root, path), "utf8");
function save(path, text) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), text);
}

const server = await serve({ config: '[consent]\ncheck_app = "never"' });
const tab = await open(await launch(), server);
const { page, chat, dialog, click, sees } = tab;
const banner = page.getByRole("region", { name: "Held changes" });
const aside = chat.getByRole("group", { name: "Set aside" });
const outcome = chat.locator(".outcome").last();
const mode = (name) => chat.getByLabel("Mode", { exact: true }).selectOption(name);
const gone = (part) => part.waitFor({ state: "hidden" });
const choose = (place, side) => dialog.getByRole("radiogroup").nth(place).getByRole("radio", { name: side }).check();

async function inspect(name, schemes) {
  assert.doesNotMatch(await page.locator("body").innerText(), /`escrow |\s--[a-z]|build output|another Escrow|\bturn [0-9a-z]*\d/);
  await tab.inspect(name, schemes);
}

/** A turn that is held because the user saves `mine` while it works. */
async function clash(turn, mine) {
  await script(...rewrite(turn), call("ask_user", { question: "Go on?" }));
  await tab.say("Change the page");
  await sees("Go on?", dialog);
  save("index.html", mine);
  await click("Skip");
  await sees("You and this step both changed index.html", banner);
}

await steps(tab, {
  async "what an untrusted app's turn builds is set aside, outlasts a reload, and lands with one button"() {
    await click("Import");
    await page.getByLabel("Folder or git URL").fill(root);
    await click("Import", dialog);
    await mode("review");
    await tab.turn("Build it", ...rewrite(index("Bakery", "Open daily")), shell("mkdir dist; echo one > dist/app.js"));
    await click("Changes", banner);
    await sees("dist", dialog.getByRole("group", { name: "Will be set aside" }));
    await inspect("aside-held");
    await click("Apply", dialog);
    await sees("untrusted text", aside);
    await page.reload();
    await sees("dist", aside);
    await inspect("aside", ["light", "dark"]);
    assert.ok(!has("dist"));
    await click("1 file", outcome);
    await inspect("aside-review");
    await click("Add to my app", dialog);
    await sees("dist/app.js", dialog.getByRole("list", { name: "Local files" }));
    await click("Close");
    await gone(aside);
    assert.equal(read("dist/app.js"), "one\n");
    await sees("1 file and 1 local file", outcome);
  },

  async "set-aside work that the user has since changed offers either version"() {
    await mode("build");
    for (const [side, kept] of [["Keep my version", "mine"], ["Use the set-aside version", "built\n"]]) {
      await tab.turn("Build again", ...rewrite(index("Bakery", side)), shell("echo built > dist/app.js"));
      await aside.waitFor();
      save("dist/app.js", side.startsWith("Keep") ? "mine" : "mine again");
      await click("Add to my app");
      await dialog.getByRole("radio", { name: side }).check();
      await inspect("aside-changed");
      await click("Continue");
      await gone(aside);
      assert.equal(read("dist/app.js"), kept);
    }
  },

  async "a later turn takes set-aside work over, and it is discarded"() {
    await tab.turn("Only build", shell("echo two > dist/app.js"));
    await aside.waitFor();
    await tab.turn("Build on it", shell("echo three >> dist/app.js"), { text: "Built on." });
    await until("one card, under the later turn", async () => (await aside.count()) === 1 && (await chat.locator(".items > :last-child.aside").count()) === 1);
    await click("Discard", aside);
    await click("Discard", dialog);
    await gone(aside);
    assert.equal(read("dist/app.js"), "built\n");
    await click("Trust this app…");
    await click("Trust", dialog);
    await click("New chat");
    await sees("What should change?");
  },

  async "a conflict shows both sides as text, and each place keeps the one chosen"() {
    await clash(index("Corner Bakery", "Closed on Mondays"), index(`My Bakery ${HOSTILE}`, "Open late"));
    await inspect("conflict-banner");
    await click("Choose");
    await sees(HOSTILE, dialog);
    await sees("Corner Bakery", dialog);
    assert.equal(await dialog.locator("img").count(), 0);
    await choose(0, "This step’s version");
    await sees("1 place left to choose");
    assert.ok(await tab.button("Apply", dialog).isDisabled());
    await inspect("conflict", ["light", "dark"]);
    await choose(1, "Your version");
    await click("Apply", dialog);
    await gone(banner);
    assert.equal(read("index.html"), index("Corner Bakery", "Open late"));
  },

  async "one side is kept everywhere, but not over an edit that was never shown"() {
    await clash(index("A", "A"), index("B", "B"));
    await click("Choose");
    await click("This step’s everywhere");
    save("index.html", index("Unseen", "B"));
    const apply = tab.button("Apply", dialog);
    // The page either notices the edit by itself, or is refused when it applies.
    await apply.evaluate((button) => button.click());
    await sees("Unseen", dialog);
    await sees("2 places left to choose");
    assert.equal(read("index.html"), index("Unseen", "B"));
    await click("This step’s everywhere");
    await apply.click();
    await gone(banner);
    assert.equal(read("index.html"), index("A", "A"));

    await clash(index("C", "C"), index("D", "D"));
    await click("Choose");
    await click("Mine everywhere");
    await apply.click();
    await gone(banner);
    assert.equal(read("index.html"), index("D", "D"));
    await sees("No file was changed", outcome);
  },

  async "the model merges, and its markers never land"() {
    await clash(index("Turn", "D"), index("Mine", "D"));
    await tab.turn(() => click("Let the model merge"), { text: "I did nothing." });
    await click("Choose");
    assert.equal(read("index.html"), index("Mine", "D"));
    await tab.turn(() => click("Let the model merge", dialog), ...rewrite(index("Mine and Turn", "D")));
    assert.match(await script(), /<<<<<<<[^]*Mine[^]*>>>>>>>/);
    await sees("Its conflicts are merged", banner);
    await inspect("merged");
    await click("Apply", banner);
    await gone(banner);
    assert.equal(read("index.html"), index("Mine and Turn", "D"));
  },

  async "a review lists thousands of local files with deletions first, and a cache in one line"() {
    save("out/zz-checkpoint", "precious");
    await mode("review");
    const build = "rm out/zz-checkpoint; echo turn > build.log; mkdir -p node_modules/a; touch node_modules/a/1 node_modules/a/2; for n in $(seq 3000); do echo $n > out/$n.js; done";
    const asked = page.waitForRequest("**/api/review_turn");
    await tab.turn("Build a lot", ...rewrite(index("Big", "D")), write("notes.txt", "notes\n"), shell(build));
    await sees("Changes to 2 files and 3,002 local files wait");
    const turn = { app: tab.appId(), turn: (await asked).postDataJSON().turn };
    const together = await Promise.all(["review_turn", "turn_conflicts", "review_turn"].map((name) => server.api(name, turn)));
    assert.deepEqual(together.map(({ files }) => files.length), [2, 0, 2]);
    await click("Changes", banner);
    await sees("+<h1>Big</h1>", dialog);
    const rows = dialog.getByRole("list", { name: "Local files" }).getByRole("listitem");
    assert.match(await rows.first().innerText(), /out\/zz-checkpoint\s+deleted/);
    assert.match(await dialog.getByRole("list", { name: "Caches" }).innerText(), /^node_modules\/\s+2 files written$/);
    assert.equal(await rows.count(), 12);
    await inspect("local-files");
    await click("Show 200 more of 2,990");
    assert.equal(await rows.count(), 212);
    await page.getByLabel("Find a local file").fill("2999");
    await page.keyboard.press("Enter");
    assert.match((await rows.allInnerTexts()).join(), /^out\/2999\.js\s+added$/);
    assert.ok(has("out/zz-checkpoint"));
    await click("Apply", dialog);
    await gone(banner);
    assert.ok(!has("out/zz-checkpoint") && has("out/2999.js"));
  },

  async "one file is undone and redone from the review"() {
    await click("2 files and 3,002 local files", outcome);
    await click("Undo notes.txt");
    await sees("Undone in notes.txt", dialog);
    await click("Undo out/zz-checkpoint");
    await sees("Undone in out/zz-checkpoint", dialog);
    assert.deepEqual([has("notes.txt"), read("out/zz-checkpoint"), read("index.html")], [false, "precious", index("Big", "D")]);
    await click("Redo notes.txt");
    await sees("Redone in notes.txt", dialog);
    assert.equal(read("notes.txt"), "notes\n");
    save("build.log", "written since");
    await click("Undo build.log");
    await sees("build.log was left as it is", dialog);
    await inspect("undo-file");
    await click("Close");
    await page.reload();
    await sees("Partly undone", outcome);
    await inspect("partly-undone");
    await click("2 files and 3,002 local files", outcome);
    await click("Undo out/zz-checkpoint");
    await sees("that has been done for out/zz-checkpoint already", dialog);
    await click("Redo out/zz-checkpoint");
    await sees("Redone in out/zz-checkpoint", dialog);
    assert.ok(!has("out/zz-checkpoint"));
    await inspect("redo-file");
    await click("Close");
  },

  async "an undo says which local file it left"() {
    await click("Undo", outcome);
    await sees(/^Undone in/, outcome);
    await sees("build.log was left as it is", chat);
    assert.deepEqual([read("build.log"), has("out/2999.js"), read("index.html")], ["written since", false, index("Mine and Turn", "D")]);
    await inspect("left");
  },

  async "a conflict that arises while a turn waits leads from Apply to the choice"() {
    await tab.turn("Remove the page", call("delete_file", { path: "index.html" }));
    await click("Changes", banner);
    await sees("deleted", dialog);
    save("index.html", index("Still wanted", "D"));
    await click("Apply", dialog);
    await sees("[deleted]", dialog);
    await choose(0, "Your version");
    await inspect("conflict-whole");
    await click("Apply", dialog);
    await gone(banner);
    assert.equal(read("index.html"), index("Still wanted", "D"));
  },
});
await server.stop();
