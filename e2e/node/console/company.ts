// The callers of the company in activity_test.go.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import type { Page } from "playwright-core";
import { operate, world } from "./browser.ts";

export const tokens = world.tokens as Record<"ann" | "mallory" | "rival" | "namesake", string>;

/** Calls a tool with a key or a token, and returns the status and the body. */
export async function callAs(credential: string, name: string, path = "/mcp", args = "{}") {
  const response = await fetch(world.origin + path, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${credential}` },
    body: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":${JSON.stringify(name)},"arguments":${args}}}`,
  });
  return `${response.status} ${await response.text()}`;
}

export async function eventually(holds: () => Promise<boolean>) {
  while (!(await holds())) await setTimeout(50);
}

/** Waits until every replica has written what it has done so far. */
export async function written() {
  for (const replica of world.replicas) await operate("audit_recent", { limit: 1 }, replica);
}

/** Goes to an address of the console other than the present one. The page before is gone when it returns. */
export async function visit(page: Page, hash: string) {
  await page.evaluate(`new Promise((heard) => {
    addEventListener("hashchange", () => heard(), { once: true });
    location.hash = ${JSON.stringify(hash)};
  })`);
}

export async function assertNoMarkup(page: Page) {
  assert.equal(await page.locator("main :is(img, script, b, a[href^=javascript])").count(), 0);
  assert.notEqual(await page.title(), "run");
}

/** Presses a button, and returns the text of the file that it saves. */
export async function saved(page: Page, name: string) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name }).click()]);
  return Buffer.concat(await (await download.createReadStream()).toArray()).toString();
}
