import assert from "node:assert/strict";
import { button, look, open, operate, scenario, sees, signIn, world } from "./browser.ts";
import { assertNoMarkup, callAs, eventually, tokens, written } from "./company.ts";

await scenario(async (page) => {
  const annsKey = `${world.tenantKey}-ann`;
  for (const credential of [...Object.values(tokens), annsKey]) await callAs(credential, "mail__read");
  await eventually(async () => (await operate("people_list")).people.filter((p: { lastSeen?: string }) => p.lastSeen).length === 4);

  await signIn(page, `${world.adminKey}-auditor`);
  await open(page, "People");
  const ann = page.getByRole("row", { name: "ann@example.com" });
  await sees(ann, "cursor");
  await sees(ann, "a/laptop");
  await sees(ann, "from mail__read");
  await sees(ann, "on the key laptop");
  assert.doesNotMatch(await page.locator("main").innerText(), /rival/);
  assert.equal(await page.getByRole("table").getByRole("button").count(), 0);

  await button(page, "Sign out").click();
  await signIn(page);
  await sees(page, "rival@example.com");
  await sees(page, world.markup);
  await assertNoMarkup(page);
  await look(page, "people");

  page.once("dialog", (dialog) => dialog.dismiss());
  await button(page, "Block ann@example.com").click();
  page.on("dialog", (dialog) => dialog.accept());
  assert.match(await callAs(tokens.ann, "mail__send"), /does not allow/);
  await button(page, "Clear labels of ann@example.com").click();
  await sees(page, "The labels of ann@example.com are cleared.");
  assert.doesNotMatch(await callAs(tokens.ann, "mail__send"), /does not allow/);

  await button(page, "Block ann@example.com").press("Enter");
  await sees(page, "Revoked keys: a/laptop.");
  for (const credential of [tokens.ann, annsKey]) await eventually(async () => (await callAs(credential, "fs__read_file")).startsWith("401"));
  for (const replica of world.replicas) {
    await eventually(async () => "blocked" in (await operate("people_list", { query: "ann@" }, replica)).people[0]);
  }
  await page.getByLabel("Show").selectOption("blocked");
  await sees(page, "1–1 of 1");
  await look(page, "people-blocked");
  await button(page, "Unblock ann@example.com").click();
  await sees(page, "ann@example.com can sign in again.");

  await written();
  await page.getByLabel("Show").selectOption("");
  await page.getByLabel("Search").fill("ANN");
  await sees(page, "1–1 of 1");
  await ann.getByRole("link", { name: "ann@example.com" }).click();
  await sees(page, "person.blocked");
  await sees(page, "person.unblocked");
});
