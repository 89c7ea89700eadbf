// node browser.mjs SCENARIO LINK KITBAG FACTS: plays a scenario, and fails on any error that the page logs.
// With CONSOLE_SCREENSHOTS, it saves pictures in that folder.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

import * as scenarios from "./scenarios/index.mjs";

const { chromium } = createRequire(import.meta.url)("playwright-core");
const [scenario, link, binary, factsText] = process.argv.slice(2);
const [origin, facts] = [new URL(link).origin, JSON.parse(factsText)];
const origins = [origin, `blob:${origin}`, facts.issuer ?? [], facts.client ?? []].flat();

const program = process.env.CHROMIUM ?? "chromium";
const executablePath = process.env.PATH.split(path.delimiter)
  .map((folder) => path.resolve(folder, program))
  .find(existsSync);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage();
page.setDefaultTimeout(Number(process.env.CONSOLE_TIMEOUT_MS ?? 90_000));

// Chromium logs violations of the security policy, and each refused request too. A scenario names the latter.
const faults = [];
const refusals = new Set();
page.on("console", (message) => {
  const status = /^Failed to load resource.*(?: status of (\d+)|(net::\w+))/.exec(message.text());
  if (["error", "warning"].includes(message.type()) && !refusals.has(status?.[2] ?? Number(status?.[1])))
    faults.push(message.text());
});
page.on("pageerror", (error) => faults.push(error.stack));
page.on("dialog", (dialog) => faults.push(`a dialog opened: ${dialog.message()}`) && dialog.dismiss());
page.on(
  "request",
  (request) =>
    origins.some((it) => request.url().startsWith(it)) || faults.push(`it asked for ${request.url()}`),
);

const run = (...args) => spawnSync(binary, args, { encoding: "utf8", maxBuffer: 1 << 26 });
const stage = {
  page,
  link,
  facts,
  run,
  kitbag(...args) {
    const { status, stdout, stderr } = run(...args);
    assert.equal(status, 0, stderr);
    return stdout.trim();
  },
  allow: (...statuses) => statuses.forEach((status) => refusals.add(status)),
  go: (address) => page.goto(`${origin}/#/${address}`),
  see: (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor(),
  press: (name) => page.getByRole("button", { name, exact: true }).click(),
  /** Presses a button of the topmost dialog, and waits until that has closed. */
  async confirm(name) {
    const dialog = await page.getByRole("dialog").last().elementHandle();
    await page.getByRole("dialog").last().getByRole("button", { name, exact: true }).click();
    await dialog.waitForElementState("hidden");
  },
  async shoot(name) {
    const folder = process.env.CONSOLE_SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/${name.replace(/\W/g, "-")}.png` });
  },
};

try {
  await page.goto(link);
  if (link.includes("#code=")) await page.getByRole("heading", { name: "Tools" }).waitFor();
  await scenarios[scenario](stage);
  assert.deepEqual(faults, []);
} catch (error) {
  console.error(faults, (await page.locator("body").innerText()).slice(0, 3000));
  throw error;
} finally {
  await browser.close();
}
