#!/usr/bin/env node
// @ts-check
// Starts the binary in this platform's package, which npm has installed as an optional dependency.
"use strict";

const { spawn } = require("node:child_process");

/** @returns {string} */
function binary() {
  const name = `kitbag-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/bin/kitbag${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    console.error(`error: the package ${name}, which has Kitbag's binary for this machine, is not installed`);
    console.error("hint: install again without `--omit=optional`; if there is no such package, build Kitbag from its source");
    return process.exit(1);
  }
}

const [program, args] = [binary(), process.argv.slice(2)];
// Where Node can, it makes way, so that no second process stands between an agent and Kitbag.
if (process.platform !== "win32") process.execve?.(program, [program, ...args], process.env);

const child = spawn(program, args, { stdio: "inherit" });
// A terminal sends Ctrl-C to the child itself, and a second one would tell it to stop waiting for its calls.
process.on("SIGINT", () => process.stdin.isTTY || child.kill("SIGINT"));
for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(/** @type {NodeJS.Signals} */ (signal)));
child.on("error", (error) => {
  console.error(`error: ${program} cannot be started: ${error.message}`);
  process.exit(1);
});
child.on("exit", (status, signal) => process.exit(status ?? 128 + require("node:os").constants.signals[signal ?? "SIGTERM"]));
