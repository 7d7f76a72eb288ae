// A throwaway project and home, with a scripted model.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Model } from "./model.js";

export const BINARY =
  process.env.ESCROW_BINARY ?? assert.fail("run these with `cargo test -p escrow editors`");

export type Files = Record<string, string | Uint8Array>;

export class World {
  readonly root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "escrow-acp-")));
  readonly project = join(this.root, "project");
  readonly model = new Model();
  readonly env: NodeJS.ProcessEnv = {
    PATH: process.env.PATH,
    HOME: join(this.root, "home"),
    ESCROW_HOME: join(this.root, "escrow"),
    ESCROW_MODEL: "compatible/scripted",
  };
  /** Run as the test ends, before the folders go. */
  readonly closers: (() => Promise<void>)[] = [];

  static async with(test: TestContext, files: Files = {}): Promise<World> {
    const world = new World();
    for (const folder of ["project", "home", "escrow"]) fs.mkdirSync(join(world.root, folder));
    for (const [path, content] of Object.entries(files)) world.write(path, content);
    world.env.ESCROW_BASE_URL = await world.model.start();
    test.after(async () => {
      const closed = await Promise.allSettled(world.closers.map((close) => close()));
      world.model.stop();
      spawnSync("chmod", ["-R", "u+rwX", world.root]);
      fs.rmSync(world.root, { recursive: true });
      for (const result of closed) if (result.status === "rejected") throw result.reason;
    });
    return world;
  }

  path(path: string): string {
    return join(this.project, path);
  }

  write(path: string, content: string | Uint8Array) {
    fs.mkdirSync(dirname(this.path(path)), { recursive: true });
    fs.writeFileSync(this.path(path), content);
  }

  read(path: string): string | undefined {
    return fs.existsSync(this.path(path)) ? fs.readFileSync(this.path(path), "utf8") : undefined;
  }

  /** Runs the binary in the project, and gives what it printed. */
  escrow(args: string[], input = ""): string {
    const run = spawnSync(BINARY, args, { cwd: this.project, env: this.env, input, encoding: "utf8" });
    assert.equal(run.status, 0, run.stderr);
    return run.stdout;
  }

  /** Runs git in the project, as a made-up user. */
  git(...args: string[]): string {
    fs.writeFileSync(
      join(this.root, "home/.gitconfig"),
      "[user]\nname = Test\nemail = test@example.invalid\n",
    );
    return execFileSync("git", args, { cwd: this.project, env: this.env, encoding: "utf8" });
  }
}

/** Polls until `ready`. The limit only keeps a broken test from hanging. */
export async function until(what: string, ready: () => unknown) {
  for (let waited = 0; !ready(); waited += 10) {
    assert(waited < 120_000, `gave up waiting for ${what}`);
    await sleep(10);
  }
}
