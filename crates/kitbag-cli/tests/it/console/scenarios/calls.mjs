// Calls, and what becomes of them: approvals, runs and the audit log.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";

import { apply, HUGE, service } from "./support.mjs";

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
  await see("when it is made again");
  assert.equal(call(), 0);
  await go("call?id=fix.arguments&loadout=careful");
  await press("Call");
  await page.getByRole("alert").waitFor();
  await page.getByRole("link", { name: "Approvals 1" }).click();
  await press("Deny");
  await see("denied");
  assert.deepEqual(JSON.parse(kitbag("approve", "--json")).approvals, []);

  await go("audit?who=cli*&action=fix.*");
  await see("2 events");
  await see("1 refused");
  assert.equal(await page.getByRole("figure").getByRole("img").count(), 2);
  await page.getByLabel("Outcome").selectOption("ok");
  await page.getByRole("heading", { name: "1 event", exact: true }).waitFor();
  await press("fix.arguments");
  await see('"loadout": "careful"');
}

export async function forms({ page, kitbag, go, see, press, shoot }) {
  const files = await service(() => ({ saved: true }));
  const inputSchema = {
    type: "object",
    properties: {
      text: { type: "string" },
      to: { $ref: "#/$defs/Person" },
      cc: { type: "array", items: { $ref: "#/$defs/Person" } },
    },
    required: ["text"],
    additionalProperties: true,
    $defs: {
      Person: {
        properties: { name: { type: "string" }, boss: { $ref: "#/$defs/Person" } },
        required: ["name"],
      },
    },
  };
  Array.from({ length: 20 }).forEach((_, at) => (inputSchema.properties[`more${at}`] = { type: "string" }));
  const action = { name: "put", description: "Writes", inputSchema, target: { method: "POST", path: "/" } };
  const file = {
    tools: [{ id: "files", source: { type: "api", baseUrl: files.url }, actions: [action] }],
    loadouts: { tight: { toolIds: ["files", "fix"], resultBudget: 1000, markUntrusted: true } },
  };
  apply(kitbag, file);
  const [result, json] = [page.getByRole("region", { name: "Result" }), page.getByLabel("Input as JSON")];
  const view = (name) => page.getByRole("radio", { name }).click();
  const sent = async (send) => {
    const [answered, before] = [page.waitForResponse(/actions\/call/), files.requests.length];
    await send();
    await answered;
    await see("saved", result);
    return files.requests.slice(before).map(({ body }) => body);
  };

  await go("call?id=files.put");
  await press("Call");
  await see("text is required");
  await page.getByLabel("text string").fill("one");
  const twice = () => page.getByRole("button", { name: "Call", exact: true }).dblclick({ delay: 150 });
  assert.deepEqual(await sent(twice), [{ text: "one" }]);

  await view("JSON");
  await json.fill('{"text": "two", ');
  await view("Form");
  await see("not valid JSON");
  await json.fill('{"text": "", "to": {"name": "Ada"}, "extra": 1.50}');
  await view("Form");
  assert.equal(await page.getByLabel("name string").inputValue(), "Ada");
  await press("Fill in boss");
  await page.getByLabel("name string").nth(1).fill("Bea");
  await press("Add to cc");
  await page.getByRole("group", { name: "item 1" }).getByLabel("name string").first().fill("Cy");
  await shoot("form");
  await page.getByLabel("Under loadout").selectOption("tight");
  await page.getByRole("link", { name: "Approvals" }).click();
  await page.getByRole("link", { name: "Try a call" }).click();
  action.inputSchema.properties.subject = { type: "string" };
  apply(kitbag, file);
  await page.getByLabel("subject string").waitFor();
  await page.getByLabel("text string").focus();
  const wanted = { text: "", to: { name: "Ada", boss: { name: "Bea" } }, cc: [{ name: "Cy" }], extra: 1.5 };
  assert.deepEqual(await sent(() => page.keyboard.press("Control+Enter")), [wanted]);
  await page.waitForFunction(
    () => document.querySelector("[aria-label=Result]").getBoundingClientRect().top < innerHeight - 100,
  );
  assert.equal(files.requests.length, 2);

  await go("call?id=fix.big&loadout=tight");
  await page.getByLabel("bytes integer").fill("50000");
  await press("Call");
  await see("past the loadout's budget");
  await shoot("preview");
  await press("Read all of it");
  await page.getByText("past the loadout's budget").waitFor({ state: "detached" });
  assert.equal((await result.locator("pre").first().innerText()).length, 50000);
  const [download] = await Promise.all([page.waitForEvent("download"), press("Save the result")]);
  assert.equal(readFileSync(await download.path()).length, 50000);
}

export async function approvals({ page, kitbag, run, allow, go, see, press, shoot }) {
  const call = (text) => run("call", "fix.echo", `text=${text}`, "--loadout", "careful").status;
  const card = (text) => page.getByRole("article").filter({ hasText: text });
  kitbag("loadout", "set", "careful", "fix", "--confirm", "fix.echo");
  await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true, configurable: true }));
  ["first", "second", "third"].forEach(call);
  await page.waitForFunction(() => document.title === "(3) Tools · Kitbag");
  await see("3 calls wait for your approval");
  await shoot("notice");
  await page.evaluate(() => delete document.hidden);
  await page.getByRole("link", { name: "Review" }).click();

  await card("third").waitFor();
  const places = () => page.getByRole("article").evaluateAll((all) => all.map((it) => it.offsetTop));
  const before = await places();
  await card("first").getByRole("button", { name: "Approve" }).dblclick({ delay: 150 });
  await see("approved", card("first"));
  kitbag(
    "approve",
    JSON.parse(kitbag("approve", "--json")).approvals.find((it) => it.request.input.text === "second").id,
    "--deny",
  );
  call("fourth");
  await card("fourth").waitFor();
  await see("no longer waits", card("second"));
  assert.deepEqual((await places()).slice(0, 3), before);
  assert.equal(call("third"), 3);
  await shoot("approvals");

  await page.reload();
  await card("first").getByRole("button", { name: "Withdraw" }).click();
  await see("withdrawn", card("first"));
  assert.equal(call("first"), 3);

  allow("net::ERR_CONNECTION_REFUSED");
  await go("tools");
  await see("fix");
  await page.route("**/toolbox**", (route) => route.abort("connectionrefused"));
  await see("Cannot reach the server");
  await page.unrouteAll();
  await page.getByText("Cannot reach the server").waitFor({ state: "detached" });
}

export async function audit({ page, kitbag, go, see, press, shoot }) {
  const token = await page.evaluate(() => sessionStorage.getItem("kitbag.token"));
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const calls = async (times, id, input) => {
    const one = async () =>
      (
        await fetch(new URL("toolbox/actions/call", page.url()), {
          method: "POST",
          headers,
          body: JSON.stringify({ id, input }),
        })
      ).text();
    for (let left = times; left > 0; left -= 100)
      await Promise.all(Array.from({ length: Math.min(left, 100) }, one));
  };
  await calls(6, "fix.fail");
  await calls(37, "fix.raw", { result: JSON.stringify({ isError: true, content: [] }) });
  await calls(150, "fix.echo", {});
  await calls(4807, "fix.pid");

  await go("audit?who=token:ui");
  await see("5,000 events");
  for (const words of ["4,807 ok", "37 error", "150 refused", "6 failed"])
    await see(words, page.getByRole("figure").first());
  await press("Older");
  await see("Page 2");
  await page.getByLabel("Outcome").selectOption("failed");
  await page.getByRole("heading", { name: "6 events" }).waitFor();
  await see("protocol error", page.getByRole("table"));
  assert.equal(await page.locator("tbody tr").count(), 6);
  await page.getByLabel("Outcome").selectOption("");
  await page.getByLabel("Period").selectOption("range");
  await page.getByLabel("From", { exact: true }).fill("2020-01-01T00:00");
  await see("5,000 events");
  await shoot("audit");
  await page.getByLabel("To", { exact: true }).fill("2020-01-02T00:00");
  await see("No call was found");
  assert.equal(JSON.parse(kitbag("log", "--json", "--outcome", "failed")).records.length, 6);
}

export async function runs({ page, kitbag, run, go, see, press, confirm, shoot }) {
  writeFileSync(
    "greet.js",
    'await tools.fix.echo({ text: "before" }); console.log("asking"); return "Hello, " + await ask("Whom?");',
  );
  const begin = () => JSON.parse(run("script", "run", "greet.js", "--json").stdout).run;
  const [answered, cancelled] = [begin(), begin()];
  await go("runs");
  await see("for an answer");
  await shoot("runs");
  await page.getByRole("link", { name: answered }).click();
  await see("Whom?");
  await see("fix.echo", page.getByRole("table"));
  await page.getByLabel("Your answer").fill("Ada");
  await shoot("run");
  await press("Answer");
  await see("Hello, Ada");
  await go(`runs?id=${cancelled}`);
  await press("Cancel the run");
  await confirm("Cancel the run");
  await see("cancelled");
  assert.equal(JSON.parse(run("script", "show", cancelled, "--json").stdout).state, "cancelled");

  await go("schedules");
  await press("New schedule");
  const fields = {
    Name: "tick",
    Times: "* * * * * *",
    Action: "fix.echo",
    "Input as JSON": '{"text": "tock"}',
  };
  for (const [label, text] of Object.entries(fields))
    await page.getByLabel(label, { exact: true }).fill(text);
  await confirm("Create");
  await see("Last run");
  await shoot("schedules");
  await press("Remove tick");
  await confirm("Remove");
  await see("no schedules");
  assert.match(kitbag("script", "list"), /fix.echo/);
}
