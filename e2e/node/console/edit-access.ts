import assert from "node:assert/strict";
import { button, call, look, open, operate, scenario, sees, signIn, world } from "./browser.ts";
import { become, box, decide, review, until } from "./editing.ts";

const support = { section: "tenants", name: "support" };
const stored = async () => (await operate("config_get", support)).value;

await scenario(async (page) => {
  const askForReview = () => button(page, "Review changes").click();
  assert.match(await call("crm__refund"), /"result"/);
  await until(async () => (await operate("audit_recent", { tool: "crm__refund" })).lines.length > 0);
  await signIn(page);
  await page.goto(`${world.origin}/admin/#access?tenant=nobody`).then(() => sees(page, 'no tenant "nobody"'));
  await page.getByLabel("Tenant").selectOption("support");
  await sees(page, world.markup);

  // A tick by keyboard keeps the focus, and leaves the wider patterns alone.
  await box(page, "crm__refund").press("Space");
  await sees(page, "Denied by crm__refund");
  assert.equal(await page.evaluate("document.activeElement.ariaLabel"), "crm__refund");
  await box(page, "crm__delete_customer").click();
  await sees(page, 'deny pattern "*__delete_*" covers it');
  assert.ok(!(await box(page, "crm__delete_customer").isChecked()));
  await button(page, "Add a rule").click();
  await page.getByLabel("For the calls of").fill("crm__update_*");
  await page.getByLabel("Condition").fill("args.id >");
  await page.getByLabel("Calls in a day").fill("5000");
  let dryRuns = 0;
  page.on("request", (request) => request.url().endsWith("/config_update") && dryRuns++);
  await askForReview();
  await sees(page.getByRole("alert"), /syntax/i);
  assert.equal(dryRuns, 1, "a refused dry run is not made again");
  await page.getByLabel("Condition").fill("args.id > 100");

  // The draft outlasts a look at another page, and the save keeps a key that was made meanwhile.
  await open(page, "Changes");
  await page.goBack();
  await sees(page, "Not saved yet");
  const { key } = await operate("keys_create", { tenant: "support", name: "meanwhile" });
  await askForReview();
  await sees(review(page), "key support/helpdesk");
  await sees(review(page), "Loses 1 tool of crm");
  await sees(review(page), "1 would be refused");
  await look(page, "access");
  await decide(page, "Save");
  const { allow, deny, rules, daily_quota, rate_limit, groups } = await stored();
  assert.deepEqual({ allow, deny, rules, daily_quota, rate_limit, groups }, {
    allow: ["crm__*", "docs__*"], deny: ["*__delete_*", "crm__refund"], daily_quota: 5000, rate_limit: "600/m",
    rules: [{ action: "deny", match: ["crm__update_*"], when: "args.id > 100" }], groups: { interns: ["docs__s*"] },
  });
  assert.match(await call("crm__refund"), /-32602/);
  assert.match(await call("docs__search", "{}", key), /"result"/);

  // Someone else's change stays, whether it comes after the review or before.
  await box(page, "Server docs").uncheck();
  await askForReview();
  await review(page).waitFor();
  const { change } = await operate("config_update", { ...support, value: { ...await stored(), rate_limit: "60/m" } });
  await button(review(page), "Save").click();
  await sees(page, "has been changed since");
  await askForReview();
  await sees(page, "Someone has changed the tenant support");
  await button(page, "Discard").click();
  await until(async () => (await page.getByLabel("Rate limit").inputValue()) === "60/m");

  await page.getByLabel("Group", { exact: true }).selectOption("interns");
  await sees(page, "Allowed by docs__s*");
  await box(page, "docs__search").uncheck();
  await box(page, "rivalserver__search").check();
  await sees(page, "Still hidden: no allow pattern of tenant");
  await askForReview();
  await sees(review(page), "other groups allow");
  await button(review(page), "Cancel").click();
  await button(page, "Discard").click();
  await button(page, "Remove this group").click();
  await sees(review(page), "is left with no group");
  await sees(review(page), "tokens of support that have none of its groups");
  await look(page, "last-group");
  await button(review(page), "Cancel").click();
  await button(page, "New group").click();
  await page.getByLabel("Name of the group").fill("constructor");
  await button(page, "Continue").click();
  await box(page, "Server crm").check();
  await askForReview();
  await sees(review(page), "group support/constructor");
  await decide(page, "Save");
  assert.deepEqual((await stored()).groups, { interns: ["docs__s*"], constructor: { allow: ["crm__*"] } });

  await open(page, "Changes");
  await sees(page.getByRole("region", { name: "Differences" }), "daily_quota: 5000");
  assert.equal(await button(page, `Undo: change ${change}`).count(), 0);
  await look(page, "changes");
  for (const number of [change + 1, change, change - 1]) {
    await button(page, `Undo: change ${number}`).click();
    await decide(page, "Undo it");
  }
  await sees(page, "Nothing differs from the file");
  assert.match(await call("crm__refund"), /"result"/);

  // A tenant's admin sees nothing of another, and stays below the file.
  await operate("config_update", { section: "tenants", name: "rival", value: { allow: [] } });
  await become(page, "lead");
  await page.getByRole("row", { name: "meanwhile" }).waitFor();
  assert.doesNotMatch(await page.content(), /rival|Undo: change 1"/);
  await open(page, "Access");
  await page.getByLabel("Allow patterns").fill("*");
  await sees(page, "Allowed by *");
  assert.doesNotMatch(await page.content(), /rival|New tenant/);
  await askForReview();
  await sees(page, "more than the file does");
  await button(page, "Discard").click();
  await box(page, "Server docs").uncheck();
  await askForReview();
  await decide(page, "Save");
  assert.deepEqual((await stored()).allow, ["crm__*"]);

  await become(page, "auditor");
  await sees(page, "You may look, but not change it");
  assert.ok(await box(page, "Server crm").isDisabled());
  assert.ok(await button(page, "Add a rule").isDisabled());
  await open(page, "Changes");
  await page.getByRole("row", { name: "meanwhile" }).waitFor();
  assert.equal(await page.getByRole("button", { name: "Undo" }).count(), 0);
});
