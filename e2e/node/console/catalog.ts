// The Catalog and Try say what a caller really gets, and never stand in another caller for the one that was asked for.
import assert from "node:assert/strict";
import { button, call, keyIs, look, open, operate, scenario, sees, signIn, world } from "./browser.ts";

await scenario(async (page) => {
  const row = (name: string) => page.getByRole("row", { name });
  const go = (address: string) => page.goto(`${world.origin}/admin/#${address}`);

  await signIn(page);
  await go("catalog?tenant=support");
  await sees(row("crm__search_customers"), "pin: enforce");
  await sees(row("crm__refund"), "needs approval");
  await sees(row("crm__delete_customer"), "*__delete_*");
  await sees(page, 'The server "files" is down');
  await page.getByLabel("With key").fill("intern");
  await sees(row("crm__update_order"), "listed, but denied");
  await look(page, "catalog");

  // The page notes a choice after the address has changed, and before the browser has said so.
  await page.evaluate(`location.hash = "#keys"; document.querySelector("main select").dispatchEvent(new Event("change"))`);
  await page.getByRole("heading", { name: "Keys", level: 1 }).waitFor();
  await page.goBack();

  await page.getByRole("link", { name: "crm__update_order" }).click();
  await page.getByLabel("id", { exact: true }).fill("1");
  await button(page, "Run").click();
  await sees(page.getByRole("region", { name: "Result" }), "Not for interns.");
  assert.match(await call("crm__update_order", '{"id":1}', `${world.tenantKey}-4`), /Not for interns/);

  await operate("keys_revoke", { tenant: "support", name: "intern" });
  await keyIs(false, `${world.tenantKey}-4`);
  await button(page, "Run").click();
  await sees(page, 'has no key or user called "intern"');

  for (const path of ["catalog?", "try?tool=crm__update_order&"]) {
    for (const [query, error] of [["tenant=nowhere", 'Unknown tenant "nowhere"'], ["tenant=support&key=nobody", 'called "nobody"'], ["key=helpdesk", "Name a tenant"]]) {
      await go(path + query);
      await sees(page, error);
      assert.equal(await page.getByRole("row").or(button(page, "Run")).count(), 0);
    }
  }

  await go("catalog?tenant=support&key=retired");
  await sees(page, 'The key "retired" expired');
  assert.equal(await page.getByRole("table").getByText("allowed").count(), 0);
  await go("catalog?tenant=research");
  await sees(page, "In code mode");
  await sees(row("docs__search"), "it is not listed");

  await open(page, "Pins");
  await sees(page, "U+200B");
  assert.deepEqual(await page.locator("del strong").allInnerTexts(), ["order"]);
  assert.deepEqual(await page.locator("ins strong").allInnerTexts(), ["card", "U+200B"]);
  await look(page, "pins");
});
