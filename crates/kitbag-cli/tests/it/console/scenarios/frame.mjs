// Signing in, and what holds on every page.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";

import { exposures, setting } from "./support.mjs";

const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";

export async function signIn({ page, link, kitbag, allow, go, see, press }) {
  assert.ok(!page.url().includes("code="));
  await page.reload();
  await see("There are no tools yet");
  for (const [address, words] of [
    ["loadouts", "no loadouts"],
    ["call", "No action"],
    ["approvals", "No call waits"],
    ["runs", "no runs"],
    ["schedules", "no schedules"],
    ["access", "no tokens"],
    ["audit", "No call was"],
  ]) {
    await go(address);
    await see(words);
  }

  allow(401);
  await press("Sign out");
  await see("Sign in to Kitbag");
  await page.goto(link);
  await see("has been used");
  const enter = async (token) => {
    await page.getByLabel("Access token").fill(token);
    await press("Sign in");
  };
  await enter("not a token");
  await see("That is not a token");
  await enter("mistyped");
  await page.getByRole("alert").filter({ hasNotText: "That is not a token" }).waitFor();

  const action = (name) => ({ name, description: name, target: { args: ["-p", `"ran ${name}"`] } });
  const tool = {
    id: "js",
    source: { type: "cli", command: process.execPath },
    actions: [action("shown"), action("secret")],
  };
  writeFileSync(
    "tools.json",
    JSON.stringify({ tools: [tool], loadouts: { small: { toolIds: ["js.shown"] } } }),
  );
  kitbag("apply", "tools.json");
  await enter(kitbag("token", "create", "agent", "--loadout", "small"));
  await see("Loadout small");
  assert.deepEqual(await page.locator("nav a").allInnerTexts(), ["Tools", "Try a call", "Runs"]);
  await page.getByRole("link", { name: "js", exact: true }).click();
  await page.getByRole("link", { name: "js.shown" }).click();
  await press("Call");
  await see("ran shown");
  assert.ok(!(await page.content()).includes("js.secret"));

  kitbag("token", "revoke", "agent");
  await press("Call");
  await see("was revoked");
}

export async function markup({ page, run, allow, go, see, press }) {
  const staysText = async (within = page) => {
    await see(MARKUP, within);
    assert.equal(await page.locator("main b, main img").count(), 0);
  };
  const result = page.getByRole("region", { name: "Result" });
  await go("tools?id=odd");
  await staysText(page.getByRole("table"));
  await page.getByRole("link", { name: `odd.${MARKUP}` }).click();
  await page.getByLabel("lt_img_src_x").fill("x");
  await press("Call");
  await staysText(result);

  await go("call?id=fix.raw");
  await page
    .getByLabel("result string")
    .fill(JSON.stringify({ isError: true, content: [{ type: "text", text: MARKUP }] }));
  await press("Call");
  await staysText(result);
  allow(404);
  await go(`call?id=${encodeURIComponent(`fix.${MARKUP}`)}`);
  await staysText(page.getByRole("alert"));

  await go("loadouts?name=all");
  await staysText(page.getByRole("table"));
  run("call", "fix.echo", `text=${MARKUP}`, "--loadout", "all");
  run("call", `odd.${MARKUP}`);
  await go("approvals");
  await staysText(page.getByRole("article"));
  await go("audit");
  await staysText(page.getByRole("table"));
}

export async function keyboard({ page, kitbag, go, see, shoot }) {
  const keys = page.keyboard;
  const tabTo = async (target, key = "Tab") => {
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((it) => it === document.activeElement)); presses += 1) {
      assert.ok(presses < 60, `${key} does not reach ${target}`);
      await keys.press(key);
    }
    const outline = (it) => getComputedStyle(it.type === "radio" ? it.parentElement : it).outlineStyle;
    assert.equal(await target.evaluate(outline), "solid");
  };
  const activate = async (role, name, key) => {
    await tabTo(page.getByRole(role, { name }), key);
    await keys.press("Enter");
  };
  await activate("link", "Loadouts");
  await activate("button", "New loadout");
  await keys.type("typed\n");
  await tabTo(setting(page, "fix.echo", "Off"));
  await keys.press("ArrowRight");
  await keys.press("ArrowRight");
  await activate("button", "Save", "Shift+Tab");
  await see("Saved typed");
  assert.deepEqual(exposures(kitbag, "typed"), { "fix.echo": "search" });

  await activate("link", "Try a call", "Shift+Tab");
  await activate("button", /^fix.echo/);
  await tabTo(page.getByLabel("text string"));
  await keys.type("by keyboard");
  await keys.press("Control+Enter");
  await see("by keyboard", page.getByRole("region", { name: "Result" }));

  kitbag("call", "fix.pid");
  kitbag("token", "create", "nightly-report", "--loadout", "typed", "--expires", "30d");
  await page.setViewportSize({ width: 360, height: 700 });
  for (const address of [
    "tools",
    "tools?id=fix",
    "loadouts",
    "loadouts?name=typed",
    "call?id=fix.echo",
    "agents",
    "access",
    "audit",
  ]) {
    await go(address);
    await page.locator("main .card").first().waitFor();
    await shoot(`phone-${address}`);
    const overflowing = () =>
      [document.documentElement, ...document.querySelectorAll(".card")].filter(
        (it) => it.scrollWidth > it.clientWidth,
      ).length;
    assert.equal(await page.evaluate(overflowing), 0, address);
  }
}

export async function owners({ page, kitbag, allow, go, see, press }) {
  const enter = async (token) => {
    await page.getByLabel("Access token").fill(token);
    await press("Sign in");
  };
  const tokenOf = (owner) => kitbag("--owner", owner, "token", "create", "boss", "--admin");
  const revoke = async (owner) => {
    kitbag("--owner", owner, "token", "revoke", "boss");
    await see("was revoked");
  };
  for (const owner of ["acme", "umbra"]) {
    kitbag("--owner", owner, "add", "js", "--cli", "--", process.execPath, "-p", "{code}");
    kitbag("--owner", owner, "loadout", "set", "work", "js");
  }
  allow(401);
  await press("Sign out");
  await enter(tokenOf("acme"));
  await see("Admin of acme");
  await go("call?id=js.run");
  await page.getByLabel("code string").fill("acme's own");
  await go("loadouts?name=work");
  await setting(page, "js.run", "Hidden").check();

  await revoke("acme");
  await enter(tokenOf("acme"));
  await see("1 action changed");
  await revoke("acme");
  await enter(tokenOf("umbra"));
  assert.ok(await setting(page, "js.run", "Direct").isChecked());
  await go("call?id=js.run");
  assert.equal(await page.getByLabel("code string").inputValue(), "");
}

export async function access({ page, kitbag, go, see, press, confirm, shoot }) {
  kitbag("loadout", "set", "small", "fix.echo");
  await go("access");
  await press("New token");
  await page.getByLabel("Name").fill("ci");
  await confirm("Create");
  const token = await page.getByRole("group", { name: "The token" }).innerText();
  await press("Close");
  const overview = () =>
    fetch(new URL("toolbox", page.url()), { headers: { authorization: `Bearer ${token}` } });
  assert.equal((await (await overview()).json()).token.loadout, "small");
  await see("ci", page.getByRole("table"));
  await shoot("access");
  await press("Revoke ci");
  await confirm("Revoke");
  await see("no tokens");
  assert.equal((await overview()).status, 401);
}
