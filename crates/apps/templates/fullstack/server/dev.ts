import { getRequestListener } from "@hono/node-server";
import type { Plugin } from "vite";

/** Answers `/api` inside Vite's dev server, always with the newest code. */
export function api(): Plugin {
  return {
    name: "api",
    configureServer(server) {
      const answer = async (request: Request): Promise<Response> => {
        try {
          const { default: app } = await server.ssrLoadModule("/server/app.ts");
          return await app.fetch(request);
        } catch (error) {
          console.error(error);
          return Response.json({ message: `The server's code does not load: ${String(error)}` }, { status: 500 });
        }
      };
      const listener = getRequestListener(answer, { overrideGlobalObjects: false });
      server.middlewares.use((request, response, next) =>
        request.url?.startsWith("/api/") ? void listener(request, response) : next(),
      );
    },
    hotUpdate({ modules, server }) {
      // The page may show what the old code answered.
      if (this.environment.name === "ssr" && modules.length > 0) server.ws.send({ type: "full-reload" });
    },
  };
}
