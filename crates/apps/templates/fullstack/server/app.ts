import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { csrf } from "hono/csrf";
import { HTTPException } from "hono/http-exception";
import { auth } from "./auth.ts";
import { routes } from "./routes.ts";
import { notReady } from "./settings.ts";

const app = new Hono().basePath("/api");

app.use(async (c, next) => (notReady ? c.json({ message: notReady }, 503) : next()));
app.use(csrf(), bodyLimit({ maxSize: 4 << 20 }));
app.on(["GET", "POST"], "/auth/*", (c) => auth().handler(c.req.raw));
app.route("/", routes);
app.all("*", (c) => c.json({ message: "The server has no such route." }, 404));

app.onError((error, c) => {
  if (error instanceof HTTPException) return c.json({ message: error.message || "The request was refused." }, error.status);
  console.error(`${c.req.method} ${c.req.path} failed:`, error);
  return c.json({ message: import.meta.env.DEV ? error.message : "Something went wrong on the server." }, 500);
});

export default app;
