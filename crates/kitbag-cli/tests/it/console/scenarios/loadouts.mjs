// Editing loadouts.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";

import { exposures, hold, HUGE, setting } from "./support.mjs";

async function cost(page) {
  const shown = await page.locator(".cost dd:not([aria-busy])").innerText();
  return Number(/[\d,]+/.exec(shown)[0].replaceAll(",", ""));
}

const stored = (kitbag, name) => JSON.parse(kitbag("export", "--json")).loadouts[name];

async function save({ page, press }) {
  await press("Save");
  await page.getByRole("button", { name: "Save", disabled: true }).waitFor();
}

export async function grid({ page, kitbag, allow, go, see, press }) {
  await go("loadouts");
  await page.getByRole("link", { name: "review" }).click();
  await see("1,111 of 3,000 granted");
  await press("many");
  await see("1–100 of 3,002");
  assert.equal(await page.locator("tbody tr").count(), 100);

  const filter = page.getByLabel("Filter actions");
  const before = await cost(page);
  await filter.fill("many.op_11*");
  await press("Set all that match to search");
  assert.ok((await cost(page)) < before);
  await filter.fill("many.op_2999");
  await setting(page, "many.op_2999", "Search").check();
  await filter.fill("fix.");
  assert.ok(await setting(page, "fix.echo", "Search").isChecked());
  assert.ok(await setting(page, "fix.die", "Off").isDisabled());
  await setting(page, "fix.die", "Hidden").check();
  await setting(page, "fix.env", "Direct").check();
  await see("114 actions changed");
  const promised = await cost(page);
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
  assert.equal(promised, estimatedTokens);
  const stored = kitbag("loadout", "show", "review", "--json");
  for (const kept of ["For reviews", "many.op_1*", "fix.e*", "destructive", HUGE])
    assert.ok(stored.includes(kept), kept);

  allow(409);
  await page.getByText("actions changed").waitFor({ state: "detached" });
  await filter.fill("");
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

export async function rows(stage) {
  const { page, kitbag, go, see, press, confirm, shoot } = stage;
  const of = (tool) => Object.entries(exposures(kitbag, "work")).filter(([id]) => id.startsWith(`${tool}.`));
  const filter = page.getByLabel("Filter actions");
  kitbag("loadout", "set", "work", "*", "--search", "*");
  await go("loadouts?name=work");
  assert.ok(await setting(page, "The whole of fix", "Search").isChecked());
  assert.ok(await setting(page, "The whole of fix", "Off").isDisabled());
  await setting(page, "The whole of fix", "Hidden").check();
  await setting(page, "The whole of repo", "Direct").check();
  await save(stage);
  assert.deepEqual([of("fix"), new Set(of("repo").map(([, how]) => how))], [[], new Set(["direct"])]);
  assert.equal(stored(kitbag, "work").exposure["fix.*"], "hidden");

  kitbag("loadout", "set", "work", "repo.list", "--yes");
  await see("0 of 11 granted");
  for (const name of ["echo", "env", "pid"]) await setting(page, `fix.${name}`, "Direct").check();
  await setting(page, "The whole of fix", "Search").click();
  await see("3 actions had a setting");
  await confirm("Set");
  await see("mixed");
  await filter.fill("repo. delete");
  await setting(page, "The matches in repo", "Search").check();
  await save(stage);
  assert.deepEqual(
    of("fix")
      .filter(([, how]) => how === "direct")
      .map(([id]) => id)
      .sort(),
    ["fix.echo", "fix.env", "fix.pid"],
  );
  assert.equal(of("fix").length, 11);
  assert.deepEqual(Object.fromEntries(of("repo")), {
    "repo.list": "direct",
    "repo.delete_branch": "search",
    "repo.issueDeleteLabel": "search",
  });

  kitbag("loadout", "set", "work", "repo", "--yes");
  await filter.fill("");
  await see("4 of 4 granted");
  await filter.fill("*delete*");
  await press("Set all that match to hidden");
  await see("It misses 1 destructive action, such as repo.purge");
  await shoot("grid");
  await save(stage);
  assert.deepEqual(stored(kitbag, "work").exposure, { "*delete*": "hidden", "*Delete*": "hidden" });
}

export async function rules(stage) {
  const { page, kitbag, allow, go, see, press, confirm, shoot } = stage;
  kitbag("loadout", "set", "work", "fix", "repo.list", "repo.purge", "--confirm", "repo.purge");
  writeFileSync("repo.json", JSON.stringify([{ name: "list", inputSchema: { type: "object" } }]));
  kitbag("refresh", "repo", "--accept", "--yes");
  kitbag("disable", "repo");
  await go("loadouts?name=work");
  await see("match nothing in the catalog");
  await setting(page, "fix.big", "Search").check();
  await press("Add a pattern");
  await page.getByLabel("Pattern", { exact: true }).fill("fix.d*");
  await page.getByLabel("Its matches").selectOption("Hide them");
  await confirm("Add");

  await page.getByRole("radio", { name: "Rules" }).check();
  await page.getByLabel("Description").fill("For work");
  for (const label of ["Scripts", "Mark results", "Log inputs"])
    await page.getByLabel(new RegExp(`^${label}`)).check();
  await page.getByLabel("Servers' resources").selectOption("Also as tools");
  await page.getByLabel("Servers' prompts").selectOption("Granted");
  await page.getByLabel("By effect").selectOption("Calls that can lose something");
  await page.getByLabel("And these").fill("fix.e*");
  await press("Pin an argument");
  for (const [label, text] of [
    ["For", "fix.big"],
    ["Argument", "bytes"],
    ["Value", "42"],
  ])
    await page.getByLabel(label, { exact: true }).fill(text);
  await page.getByLabel("It is").selectOption("json");
  await confirm("Pin");
  const numbers = {
    "Calls in a period": "10",
    "Period in": "1000",
    "Calls at once": "2",
    "Direct actions": "50",
    "Bytes of direct": "9000",
  };
  for (const [label, text] of Object.entries({ ...numbers, "Bytes of a result": "4 kB" }))
    await page.getByLabel(label).fill(text);
  await press("Save");
  await see("is not a whole number");
  await page.getByLabel("Bytes of a result").fill("4000");
  const promised = await cost(page);
  await shoot("rules");
  await save(stage);
  assert.equal(promised, JSON.parse(kitbag("list", "--json", "--loadout", "work")).estimatedTokens);
  await page.getByRole("button", { name: "Remove repo.purge" }).first().click();

  const slow = await hold(page, "PUT", "**/toolbox/loadouts");
  await press("Save");
  await slow.arrived;
  await page.getByLabel("Description").fill("Typed meanwhile");
  slow.release();
  await see("without the edits that you have made since");
  await save(stage);
  assert.deepEqual(stored(kitbag, "work"), {
    description: "Typed meanwhile",
    toolIds: ["fix", "repo.list"],
    exposure: { "fix.big": "search", "fix.d*": "hidden" },
    resources: "tools",
    prompts: true,
    scripts: true,
    confirm: ["destructive", "fix.e*"],
    pin: { "fix.big": { bytes: 42 } },
    rateLimit: { calls: 10, perMs: 1000, concurrent: 2 },
    resultBudget: 4000,
    maxDirectActions: 50,
    maxSchemaBytes: 9000,
    markUntrusted: true,
    auditContent: true,
  });

  allow(400);
  await page.getByLabel("And these").fill("fix.ech");
  await page.keyboard.press("Enter");
  await press("Save");
  await see("Did you mean fix.echo?");
}
