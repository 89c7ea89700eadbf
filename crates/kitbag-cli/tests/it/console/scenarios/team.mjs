// People on a team server. Alice is an admin, and Bob has the loadout `work`.

import assert from "node:assert/strict";

export async function team({ page, kitbag, facts, allow, go, see, press, confirm, shoot }) {
  const signInAs = async (value) => {
    await page.context().clearCookies();
    await page.context().addCookies([{ name: "person", value, url: facts.issuer }]);
    await press("Sign in with your team's provider");
    await see(`${value}@example.test`);
  };
  await see("Sign in with your team's provider");
  await shoot("sign-in");
  await signInAs("alice");
  await press("Switch off fix");
  await see("You cannot switch it on again");
  await confirm("Switch off");
  await see("Only the server's operator can switch it on");
  assert.equal(await page.getByRole("button", { name: "Switch on fix" }).count(), 0);
  await press("Add a tool");
  assert.doesNotMatch(await page.getByLabel("What it is").innerText(), /program|folder|command/);
  await confirm("Cancel");

  await go("access");
  await press("New grant");
  await page.getByLabel("To", { exact: true }).fill("user:carol@example.test");
  await confirm("Grant");
  await see("user:carol@example.test");
  await shoot("grants");
  assert.match(kitbag("grant", "list"), /user:carol@example.test +.*work/);
  await press("Remove work from user:carol@example.test");
  await confirm("Remove");
  const people = JSON.parse(kitbag("person", "list", "--json")).people;

  const token = await page.evaluate(() => sessionStorage.getItem("kitbag.token"));
  await press("Sign out");
  await see("Sign in to Kitbag");
  assert.equal(
    (await fetch(new URL("toolbox", page.url()), { headers: { authorization: `Bearer ${token}` } })).status,
    401,
  );
  await go(`accounts?tool=notes&person=${people[0].id}&owner=local`);
  await signInAs("bob");
  await see("made for somebody other than bob@example.test");
  assert.deepEqual(await page.locator("nav a").allInnerTexts(), [
    "Tools",
    "Try a call",
    "Approvals",
    "Runs",
    "My accounts",
  ]);

  allow(409);
  await go("call?id=notes.get");
  await press("Call");
  await page.getByRole("alert").getByRole("link", { name: "My accounts" }).click();
  await press("Connect notes");
  await page.getByLabel("X-Key").fill("his-5f3a");
  await confirm("Connect");
  await page.getByRole("button", { name: "Disconnect notes" }).waitFor();
  await shoot("accounts");
  await go("call?id=notes.get");
  await press("Call");
  await see("/get", page.getByRole("region", { name: "Result" }));

  await page.goto(facts.authorization);
  await see("<b>Editor</b>");
  // The server writes this page, and the console's style sheet has to lay it out.
  assert.ok((await page.getByRole("main").boundingBox()).width <= 400);
  await shoot("consent");
  const returned = page.waitForResponse(/oauth\/consent/);
  await press("Allow");
  assert.match((await returned).headers().location, /^http:\/\/127.0.0.1:9\/callback\?code=/);
}
