import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { button, look, open, operate, scenario, sees, signIn, world } from "./browser.ts";
import { assertNoMarkup, callAs, saved, tokens, visit, written } from "./company.ts";

const key = world.tenantKey;

const tile = (page: Page, name: string) => page.getByRole("group", { name, exact: true });

/** Checks that the search behind each link finds as many lines as the link says, and follows the last one. */
async function followFigures(page: Page, selector: string) {
  const links = page.locator(selector);
  await links.first().waitFor();
  const figures = await links.evaluateAll((all) => all.map((a) => [a.getAttribute("href") ?? "", a.textContent?.split(": ").at(-1) ?? ""]));
  for (const [href, figure] of figures) {
    const filters = Object.fromEntries(new URLSearchParams(href.split("?")[1]));
    const { lines } = await operate("audit_recent", { ...filters, calls: filters.calls === "true" });
    assert.equal(lines.length, Number(figure), href);
  }
  const [href, figure] = figures[figures.length - 1];
  await visit(page, href);
  await sees(page, new RegExp(`^${figure} lines? in all`));
}

await scenario(async (page) => {
  await signIn(page);
  await sees(tile(page, "Tool calls"), /^0$/);

  // These are made before the page is opened again, so it can know of them only from the history.
  for (const [credential, name, times] of [
    [key, "fs__read_file", 5], [key, "fs__delete", 2], [key, "fs__write_file", 1], [`${key}-b`, "mail__read", 3],
    [tokens.ann, "mail__read", 4], [tokens.ann, "mail__send", 1], [tokens.mallory, world.markup, 1], [tokens.rival, "fs__delete", 6],
  ] as const) {
    for (let i = 0; i < times; i++) await callAs(credential, name);
  }
  await callAs(key, "read_file", "/mcp/fs");
  await written();

  for (const period of ["hour", "month", "day"]) {
    await visit(page, `#overview?period=${period}`);
    // The call that waits for approval is not counted.
    await sees(tile(page, "Tool calls"), /^23$/);
    await sees(tile(page, "Of those, refused"), /^4$/);
    if (period === "hour") await look(page, "overview");
    await assertNoMarkup(page);
    await followFigures(page, ".tiles a, .calls svg a, .failures svg a, .tables td a");
  }

  await open(page, "Overview");
  await page.getByLabel("Tenant", { exact: true }).selectOption("b");
  await sees(tile(page, "Tool calls"), /^3$/);
  await tile(page, "Tool calls").getByRole("link").press("Enter");
  await sees(page, "3 lines in all");

  for (const by of ["group", "time"]) {
    await visit(page, `#usage?period=hour&by=${by}`);
    await followFigures(page, ".usage td a");
  }
  await open(page, "Usage");
  await page.getByLabel("Count by").selectOption("caller");
  await sees(page, world.markup);
  await assertNoMarkup(page);
  await look(page, "usage");
  const csv = await saved(page, "Export CSV");
  assert.match(csv, /^\uFEFFtenant,caller,calls,failures,time_ms,email,kind,issuer\na,helpdesk,8,2,/);
  assert.match(csv, /\na,'=1\+1,1,1,0,"'<img/);
  await page.getByLabel("Name contains").fill("ANN@");
  await sees(page, "1–1 of 1");

  // The key "notebook" of this tenant has the name of a token's subject.
  await callAs(tokens.namesake, "mail__read");
  await written();
  await visit(page, "#usage?period=hour&by=caller&query=notebook");
  await sees(page.getByRole("row", { name: "notebook key · b" }), /^3$/);
  await sees(page.getByRole("row", { name: "namesake@example.com notebook · b" }), /^1$/);
  await followFigures(page, ".usage td a");

  await visit(page, "#overview?period=year");
  await sees(page, 'There is no period "year"');

  await button(page, "Sign out").click();
  await signIn(page, `${world.adminKey}-auditor`);
  await visit(page, "#overview");
  await sees(tile(page, "Tool calls"), /^18$/);
  assert.doesNotMatch(await page.locator("main").innerText(), /rival/);
  await tile(page, "Tool calls").getByRole("link").click();
  await sees(page, "18 lines in all");
  for (const path of ["overview", "usage", "audit", "people"]) {
    await visit(page, `#${path}?tenant=rival`);
    await sees(page, "Name a tenant in which you may do this: a, b");
    assert.equal(await page.getByRole("table").count(), 0);
  }
});
