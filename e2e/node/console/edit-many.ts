import assert from "node:assert/strict";
import { button, look, open, scenario, sees, signIn, world } from "./browser.ts";
import { box, review } from "./editing.ts";

const each = Number(world.perServer);

await scenario(async (page) => {
  async function timed(step: string, act: () => Promise<unknown>, shown: string) {
    const start = performance.now();
    await act();
    await sees(page, shown);
    console.log(`${step}: ${Math.round(performance.now() - start)} ms`);
    assert.ok((await page.locator("main *").count()) < 1000, `${step} draws too much`);
  }
  await signIn(page);
  await timed("list the servers", () => open(page, "Servers"), "1–50 of 100");
  await timed("open Access", () => open(page, "Access"), `1–20 of ${(100 * each).toLocaleString("en")}`);
  await timed("tick a tool", () => box(page, "s00__tool_001").click(), `${each - 1} of ${each} tools`);
  await timed("search", () => page.getByLabel("Find a tool").fill("s99 tool_04"), "s99__tool_049");
  await timed("tick a server", () => box(page, "Server s01").click(), "Not saved yet");
  await sees(page, new RegExp(`^0 of ${each} tools`));
  await page.getByLabel("Allow patterns").fill("");
  await timed("review the loss of all", () => button(page, "Review changes").click(), `Loses all ${each} tools of s00`);
  await sees(review(page), "92 more");
  await look(page, "access-many");
});
