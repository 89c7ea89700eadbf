// What a person does in the console. Each starts signed in, and checks its effects with the command line.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";

const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";
const HUGE = "18446744073709551617";

const exposures = (kitbag, loadout) =>
  Object.fromEntries(
    JSON.parse(kitbag("list", "--json", "--loadout", loadout)).actions.map((it) => [it.id, it.exposure]),
  );
const setting = (page, row, name) =>
  page.getByRole("radiogroup", { name: row, exact: true }).getByLabel(name);

export async function signIn({ page, link, kitbag, allow, go, see, press }) {
  assert.ok(!page.url().includes("code="));
  await page.reload();
  await see("There are no tools yet");
  for (const [address, words] of [
    ["loadouts", "no loadouts"],
    ["call", "No action"],
    ["approvals", "No call waits"],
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
  assert.deepEqual(await page.locator("nav a").allInnerTexts(), ["Tools", "Try a call"]);
  await page.getByRole("link", { name: "js", exact: true }).click();
  await page.getByRole("link", { name: "js.shown" }).click();
  await press("Call");
  await see("ran shown");
  assert.ok(!(await page.content()).includes("js.secret"));

  kitbag("token", "revoke", "agent");
  await press("Call");
  await see("was revoked");
}

export async function tools({ page, kitbag, run, go, see, press }) {
  await press("Connect keyed");
  await page.getByLabel("API_KEY").fill("s3cret-value");
  await page.keyboard.press("Enter");
  await see("Connected keyed");
  assert.match(kitbag("call", "keyed.run"), /API_KEY/);
  await press("Switch off keyed");
  await see("switched off");
  assert.equal(run("call", "keyed.run").status, 3);
  await press("Switch on keyed");
  await page.getByRole("button", { name: "Switch off keyed" }).waitFor();
  assert.match(kitbag("call", "keyed.run"), /API_KEY/);
  await press("Restart notes");
  await see("starts a new server");

  const [get] = JSON.parse(readFileSync("notes.json"));
  const offer = (...tools) => writeFileSync("notes.json", JSON.stringify(tools));
  offer({ ...get, description: "Another\u202e note" });
  await go("tools?id=notes");
  await press("Check for changes");
  assert.match(await page.locator("del").innerText(), /^- +"description": "One note"/);
  assert.match(await page.locator("ins").innerText(), /^\+ +"description": "Another\\u202e note"/);
  offer(get, { ...get, name: "wipe" });
  await press("Accept 1 change");
  await see("changed again");
  assert.doesNotMatch(kitbag("list"), /wipe/);
  await press("Accept 1 change");
  await see("notes.wipe", page.getByRole("table"));
  assert.match(kitbag("list"), /notes.wipe/);
}

export async function grid({ page, kitbag, allow, go, see, press }) {
  await go("loadouts");
  await page.getByRole("link", { name: "review" }).click();
  await see("1,111 of 3,000 granted");
  await press("many");
  await see("1–100 of 3,002");
  assert.equal(await page.locator("tbody tr").count(), 100);

  const cost = async () =>
    Number(/[\d,]+/.exec(await page.locator("dd").first().innerText())[0].replaceAll(",", ""));
  const filter = page.getByLabel("Filter actions");
  const before = await cost();
  await filter.fill("many.op_11*");
  await press("Set all that match to search");
  assert.ok((await cost()) < before);
  await filter.fill("many.op_2999");
  await setting(page, "many.op_2999", "Search").check();
  await filter.fill("fix.");
  assert.ok(await setting(page, "fix.echo", "Search").isChecked());
  assert.ok(await setting(page, "fix.die", "Off").isDisabled());
  await setting(page, "fix.die", "Hidden").check();
  await setting(page, "fix.env", "Direct").check();
  await see("114 actions changed");
  const promised = await cost();
  await press("Save");
  await see("Saved review");

  const now = exposures(kitbag, "review");
  const ids = [
    "fix.die",
    "fix.env",
    "fix.echo",
    "many.op_110",
    "many.op_120",
    "many.op_2999",
    "many.op_2998",
  ];
  assert.deepEqual(
    ids.map((id) => now[id]),
    [undefined, "direct", "search", "search", "direct", "search", undefined],
  );
  const { estimatedTokens } = JSON.parse(kitbag("list", "--json", "--loadout", "review"));
  assert.ok(Math.abs(promised / estimatedTokens - 1) < 0.05, `${promised} against ${estimatedTokens}`);
  const stored = kitbag("loadout", "show", "review", "--json");
  for (const kept of ["For reviews", "many.op_1*", "fix.e*", "destructive", HUGE])
    assert.ok(stored.includes(kept), kept);

  allow(409);
  await page.getByText("actions changed").waitFor({ state: "detached" });
  await setting(page, "The whole of fix", "Off").check();
  kitbag("loadout", "set", "review", "fix.pid", "--yes");
  await press("Save");
  await see("changed elsewhere");
  await press("Discard");
  await see("1 of 11 granted");
  await press("Delete");
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await see("no loadouts");
}

export async function calls({ page, kitbag, run, allow, go, see, press }) {
  const result = page.getByRole("region", { name: "Result" });
  await go("call?id=typed.arguments");
  await page.getByLabel("id integer").fill("12 apples");
  await press("Call");
  await see("is not a number");
  await page.getByLabel("id integer").fill(HUGE);
  await page.getByLabel(/^mode/).selectOption("safe");
  await page.getByLabel("dry boolean").selectOption("false");
  await page.getByLabel("tags array").fill("[9007199254740993]");
  await page.getByLabel("name string").fill('a "b"\\');
  await press("Call");
  const sent = `{"id":${HUGE},"mode":"safe","dry":false,"tags":[9007199254740993],"owner":{"name":"a \\"b\\"\\\\"}}`;
  assert.equal((await result.locator("pre").first().innerText()).replace(/\n *|(?<=":) /g, ""), sent);
  await page.getByRole("radio", { name: "JSON" }).check();
  assert.ok((await page.getByLabel("Input as JSON").inputValue()).includes(HUGE));
  await page.getByLabel("Input as JSON").fill('{"id": 9007199254740995}');
  await press("Call");
  await see("9007199254740995", result);

  allow(403);
  const input = `{"to":"a\u200bb","2":${HUGE},"1":1.50}`;
  const call = () => run("call", "fix.arguments", "--loadout", "careful", "--input", input).status;
  assert.equal(call(), 3);
  await go("approvals");
  assert.equal(
    await page.locator("article pre").innerText(),
    `{\n  "to": "a\\u200bb",\n  "2": ${HUGE},\n  "1": 1.50\n}`,
  );
  await press("Approve");
  await see("Approved.");
  assert.equal(call(), 0);
  await go("call?id=fix.arguments&loadout=careful");
  await press("Call");
  await page.getByRole("alert").waitFor();
  await page.getByRole("link", { name: "Approvals 1" }).click();
  await press("Deny");
  await see("No call waits");
  assert.deepEqual(JSON.parse(kitbag("approve", "--json")).approvals, []);

  await go("audit?who=cli*&action=fix.*");
  await see("2 calls");
  await see("1 refused or cancelled");
  assert.equal(await page.getByRole("figure").getByRole("img").count(), 2);
  await page.getByLabel("Outcome").selectOption("ok");
  await page.getByRole("heading", { name: "1 call", exact: true }).waitFor();
  await press("fix.arguments");
  await see('"loadout": "careful"');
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

export async function keyboard({ page, kitbag, go, see }) {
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
  await page.setViewportSize({ width: 360, height: 700 });
  for (const address of [
    "tools",
    "tools?id=fix",
    "loadouts",
    "loadouts?name=typed",
    "call?id=fix.echo",
    "audit",
  ]) {
    await go(address);
    await page.locator("main .card").first().waitFor();
    const overflowing = () =>
      [document.documentElement, ...document.querySelectorAll(".card")].filter(
        (it) => it.scrollWidth > it.clientWidth,
      ).length;
    assert.equal(await page.evaluate(overflowing), 0, address);
  }
}
