// Vercel's entry. Vercel runs the build first, so the server's bundle is there.
export { default } from "../dist-server/app.js";
