// `npm start`: the API and the built page, on one port.
import { serve } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { Hono } from "hono";
import app from "./app.ts";
import { notReady } from "./settings.ts";

if (notReady) {
  console.error(notReady);
  process.exit(1);
}

const site = new Hono()
  .route("/", app)
  .use(async (c, next) => {
    await next();
    const isHashed = c.req.path.startsWith("/assets/") && c.res.ok;
    c.header("Cache-Control", isHashed ? "public, max-age=31536000, immutable" : "no-cache");
  })
  .use(serveStatic({ root: "dist" }))
  .get("/assets/*", (c) => c.notFound())
  .get("*", serveStatic({ path: "dist/index.html" }));

const server = serve({ fetch: site.fetch, port: Number(process.env.PORT || 3000), hostname: process.env.HOST }, ({ port }) =>
  console.log(`Listening on port ${port}`),
);

// As a container's first process, Node would ignore this signal.
process.once("SIGTERM", () => server.close(() => process.exit()));
