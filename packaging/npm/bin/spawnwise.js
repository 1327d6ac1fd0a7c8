#!/usr/bin/env node
// Starts the binary in this platform's package. npm needs one entry point for all platforms, but Node's start-up
// would slow down every hook call. So the first run also points the installed command at the binary itself.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { bypassNode } from "./bypass.js";

const isWindows = process.platform === "win32";
const platformPackage = `spawnwise-${process.platform}-${process.arch}`;

function findBinary() {
  try {
    return createRequire(import.meta.url).resolve(`${platformPackage}/bin/spawnwise${isWindows ? ".exe" : ""}`);
  } catch {
    return fail(
      `the package ${platformPackage} is not installed`,
      "install spawnwise again without --omit=optional; if this platform has no package, build it with cargo",
    );
  }
}

/**
 * @param {string} cause
 * @param {string} hint
 * @returns {never}
 */
function fail(cause, hint) {
  console.error(`error: ${cause}\nhint: ${hint}`);
  // Codex takes status 2 from a hook as a refusal of the call.
  process.exit(process.argv[2] === "hook" ? 0 : 2);
}

const binary = findBinary();
bypassNode({ command: process.argv[1] ?? "", launcher: fileURLToPath(import.meta.url), binary, isWindows });

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
/** @type {NodeJS.Signals[]} */
const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
for (const signal of signals) {
  // On Windows the console tells the child itself, and `kill` would not let it save its work.
  process.on(signal, () => isWindows || child.kill(signal));
}
child.on("error", (error) => fail(`cannot start ${binary}: ${error.message}`, "install spawnwise again"));
child.on("exit", (status, signal) => {
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
  process.exit(status ?? 2);
});
