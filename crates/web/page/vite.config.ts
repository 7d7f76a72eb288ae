import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";

/** The server embeds and sends each asset compressed. */
const compress: Plugin = {
  name: "compress",
  writeBundle() {
    for (const name of readdirSync("dist/assets")) {
      const file = `dist/assets/${name}`;
      writeFileSync(`${file}.gz`, gzipSync(readFileSync(file), { level: 9 }));
      rmSync(file);
    }
  },
};

export default defineConfig({
  base: "./",
  plugins: [compress],
  build: { target: "es2023", cssTarget: ["chrome123", "firefox120", "safari17.5"], reportCompressedSize: false, chunkSizeWarningLimit: 800 },
});
