// Makes the command that npm installed start the binary directly. npm restores the command when it updates the package.

import fs from "node:fs";
import path from "node:path";

/**
 * @typedef {object} Installation
 * @property {string} command The path by which the launcher was started
 * @property {string} launcher The launcher's real path
 * @property {string} binary
 * @property {boolean} isWindows
 */

/** @param {Installation} installation */
export function bypassNode(installation) {
  try {
    (installation.isWindows ? replaceShims : replaceLink)(installation);
  } catch {
    // The folder may be read-only. The command then keeps working through Node.
  }
}

/** @param {Installation} installation */
function replaceLink({ command, launcher, binary }) {
  const folder = fs.realpathSync(path.dirname(command));
  // Only a direct link is npm's. pnpm writes a script, and the user may have linked to npm's link.
  if (path.resolve(folder, fs.readlinkSync(command)) === launcher) {
    replace(command, (partial) => fs.symlinkSync(path.relative(folder, binary), partial));
  }
}

/** @param {Installation} installation */
function replaceShims({ launcher, binary }) {
  const prefix = path.resolve(launcher, "../../../..");
  const shim = path.join(prefix, "spawnwise.cmd");
  // cmd reads a batch file as it runs. After this jump, npm's shim is no longer read and can be replaced.
  if (fs.readFileSync(shim, "utf8").includes("goto #_undefined_#")) {
    const target = path.relative(prefix, binary).replaceAll("/", "\\");
    replace(shim, (partial) => fs.writeFileSync(partial, `@"%~dp0\\${target}" %*\r\n`));
    // Without its own shim, PowerShell uses the one for cmd.
    fs.rmSync(path.join(prefix, "spawnwise.ps1"), { force: true });
  }
}

/**
 * Replaces `file` in one step, because another hook call may be starting it.
 * @param {string} file
 * @param {(partial: string) => void} create
 */
function replace(file, create) {
  const partial = `${file}.${process.pid}`;
  try {
    create(partial);
    fs.renameSync(partial, file);
  } finally {
    fs.rmSync(partial, { force: true });
  }
}
