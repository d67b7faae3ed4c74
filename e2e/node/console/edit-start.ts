import assert from "node:assert/strict";
import { button, call, look, open, scenario, sees, signIn, world } from "./browser.ts";
import { box, decide, review, until } from "./editing.ts";

await scenario(async (page) => {
  const steps = page.getByRole("region", { name: "First steps" });
  async function takeStep(name: string) {
    await open(page, "Overview");
    await steps.getByRole("link", { name }).click();
    await page.getByRole("heading", { name: "Overview", level: 1 }).waitFor({ state: "detached" });
  }
  await signIn(page);
  await open(page, "Servers");
  await steps.waitFor();
  await look(page, "start");

  await takeStep("Add a server");
  await page.getByLabel("Name").fill("crm");
  await page.getByLabel("URL").fill(String(world.url));
  await button(page, "Test and review").click();
  await sees(review(page), "It has 5 tools");
  await sees(review(page), world.markup);
  await sees(review(page), "Gains all 5 tools of crm");
  await look(page, "server-add");
  await decide(page, "Add the server");
  await sees(page.getByRole("region", { name: "State" }), "ready");

  if (world.layout === "single") {
    await steps.getByRole("link", { name: "Add a tenant" }).click();
    await button(page, "New tenant").click();
    await page.getByLabel("Name of the tenant").fill("team");
    await button(page, "Continue").click();
    await sees(review(page), "no longer open");
    await decide(page, "Add the tenant");
    await box(page, "Server crm").check();
    await button(page, "Review changes").click();
    await decide(page, "Save");
  }

  await takeStep("Make a key");
  await page.getByLabel("Tenant").first().selectOption("team");
  await page.getByLabel("Name", { exact: true }).fill("first");
  await button(page, "Create").click();
  const key = await page.getByRole("status").locator("pre").innerText();
  page.on("dialog", (dialog) => dialog.accept());
  await takeStep("Connect a client");
  await sees(page, `${world.origin}/mcp`);
  await until(async () => /^200 .*"result"/.test(await call("crm__search_customers", '{"first":true}', key)));

  await until(async () => {
    await open(page, "Changes");
    await open(page, "Servers");
    await page.getByRole("link", { name: "crm" }).waitFor();
    return !(await steps.isVisible());
  });
  assert.doesNotMatch(await page.title(), /run/);
});
