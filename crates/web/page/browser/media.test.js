// A generated image in the chat and in the Media pane.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { call, launch, open, serve, steps, until } from "./support.js";

const SVG = `<svg xmlns="http://www.w3.org/2000/svg" width="240" height="160"><circle cx="120" cy="80" r="70" fill="teal"/><script>window.ran = 1</script></svg>`;
const painter = createServer((_, response) => response.end(JSON.stringify({ data: [{ b64_json: btoa(SVG) }] })));
await once(painter.listen(0, "127.0.0.1"), "listening");

const config = `image_model = "compatible/painter"\nimage_base_url = "http://127.0.0.1:${painter.address().port}/v1"\n[consent]\ncheck_app = "never"`;
const server = await serve({ config });
const context = await launch();
const tab = await open(context, server);
const { page, chat } = tab;
const picture = (within) => within.getByRole("img", { name: "dot.svg" });
const shows = (within) => until("the picture", () => picture(within).evaluate((image) => image.naturalWidth === 240));

await steps(tab, {
  async "it shows in the chat, after a reload, and in the pane"() {
    await page.getByLabel("Template").selectOption("html");
    await page.getByLabel("Describe your app").fill("Dots");
    await tab.turn(() => tab.click("Create app"), call("generate_image", { prompt: "a dot", path: "art/dot.svg" }));
    await shows(chat);
    await page.reload();
    await shows(chat);
    await tab.pane("Media");
    await shows(page.getByRole("tabpanel", { name: "Media" }));
    await tab.inspect("media");
  },

  async "its address needs the token, runs no script and selects no other file"() {
    const address = await picture(chat).getAttribute("src");
    assert.equal((await fetch(address.split("?")[0])).status, 401);
    assert.equal((await fetch(address.replace("art%2Fdot.svg", "index.html"))).status, 404);
    assert.equal((await fetch(address.replace("image%2Fsvg%2Bxml", "text%2Fhtml"))).status, 404);
    const alone = await context.newPage();
    assert.match((await alone.goto(address)).headers()["content-security-policy"], /^sandbox;/);
    assert.equal(await alone.evaluate(() => window.ran), undefined);
    await alone.close();
  },

  async "a file that has changed since is unavailable"() {
    writeFileSync(await tab.path("art/dot.svg"), "<svg/>");
    await page.reload();
    await tab.sees("This image is unavailable.", chat);
  },
});
await server.stop();
painter.close();
