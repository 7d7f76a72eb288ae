// The builder's figures, as one `[what, figure]` a line.

import { readFileSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { call, launch, open, script, serve, until, write } from "./support.js";

const RUNS = 9;
const HOME = "src/pages/Home.tsx";
const MESSAGES = 2000;

const row = (what, figure) => console.log(JSON.stringify([what, figure]));
const median = (times) => `${times.toSorted((a, b) => a - b)[times.length >> 1].toFixed(0)} ms`;
const resident = ({ pid }) => `${(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024).toFixed(1)} MiB`;
const home = (title) => write(HOME, `export default function Home() {\n  return <h1>${title}</h1>;\n}\n`);

// The check before a landing is no part of what follows one.
const settings = { config: '[consent]\ncheck_app = "never"', options: ["--no-open", "--max-steps", String(MESSAGES)] };
let server = await serve(settings);
const context = await launch();
let tab = await open(context, server);
await tab.sees("No apps yet");
await sleep(2000);
row("server, idle at the home screen", resident(server));

await tab.page.getByLabel("Describe your app").fill("Figures");
await tab.turn(() => tab.click("Create app"), home("Step 0"));
await tab.sees("Step 0", tab.preview);
const updates = [];
for (let step = 1; step <= RUNS; step++) {
  const shown = tab.page.frames()[1].evaluate(
    (title) => new Promise((resolve) => new MutationObserver(() => document.body.textContent.includes(title) && resolve(Date.now())).observe(document.body, { subtree: true, childList: true, characterData: true })),
    `Step ${step}`,
  );
  await tab.turn(`Step ${step}`, home(`Step ${step}`));
  // A file's status changes as the landing swaps it into the project.
  updates.push((await shown) - statSync(await tab.path(HOME)).ctimeMs);
}
row(`landing to updated preview, median of ${RUNS}`, median(updates));
await sleep(2000);
row("server, idle with a chat and a preview open", resident(server));

// Each step is a response and its result.
const text = "Now the **next** part, with `code`:\n\n- one point\n- another";
const work = Array.from({ length: MESSAGES / 2 }, (_, step) => ({ text, ...call("list_files", { glob: `*.${step}` }) }));
await script(...work, { text: "The last message." });
await tab.say("Work for a long time");
await until("the long turn", () => tab.chat.getByText("The last message.").isVisible());
await tab.idle();
const route = new URL(tab.page.url()).hash;
const opens = [];
for (let run = 0; run < 5; run++) {
  await tab.page.close();
  await server.stop();
  server = await serve(settings);
  tab = await open(context, server, server.address + route);
  const shown = await tab.page.waitForFunction(() => document.body.textContent.includes("The last message.") && performance.now());
  opens.push(await shown.jsonValue());
}
row(`a chat of ${MESSAGES} messages opens, cold, median of 5`, median(opens));
await context.browser().close();
await server.stop();
