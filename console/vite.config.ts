import { defineConfig } from "vite";

export default defineConfig({
  // omc ui serves the page under a secret path.
  base: "./",
  build: {
    emptyOutDir: true,
    license: { fileName: "licenses.txt" },
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
    rolldownOptions: {
      checks: { moduleLevelDirective: false },
      output: {
        // The build is committed. With the libraries in a file of their own, most changes rewrite only a small one.
        codeSplitting: { groups: [{ name: "libraries", test: /node_modules/ }] },
        entryFileNames: "assets/console.js",
        chunkFileNames: "assets/[name].js",
        assetFileNames: "assets/[name][extname]",
      },
    },
  },
});
