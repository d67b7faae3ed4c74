// The menu, and showing the page that the address names.

import { isSignedIn, noteReads, Unanswered, Unavailable } from "./api.js";
import { el, fill } from "./dom.js";
import { count, sentence } from "./format.js";
import { checkInterval, healthCheck } from "./health.js";
import { pages } from "./pages.js";
import { button } from "./widgets.js";

/** @import { Session, View } from "./types.d.ts" */

export const brand = () => el("div", { class: "brand" }, el("img", { src: "assets/icon.svg", alt: "" }), "MCP Gateway");

/** Reports a failure that says nothing about the request, so that it is worth making again. */
const mayPass = (/** @type {unknown} */ error) => error instanceof Unanswered || error instanceof Unavailable;

/**
 * Repeats work while it is wanted, never two at once, and not in a hidden tab or without a session.
 * @param {number} milliseconds
 * @param {() => Promise<unknown>} work
 */
async function repeat(milliseconds, work, wanted = () => true) {
  while (wanted()) {
    await work();
    do await new Promise((resume) => setTimeout(resume, milliseconds));
    while (document.hidden || !isSignedIn());
  }
}

/**
 * @param {Session} session
 * @param {() => Promise<void>} signOut
 */
export function showShell(session, signOut) {
  /** @type {View["may"]} */
  const may = (operation) => session.may?.includes(operation) ?? false;
  const menu = pages.filter(({ needs }) => !needs || may(needs)).map((page) => {
    const counter = el("span", { class: "counter" });
    return { ...page, counter, link: el("a", { href: `#${page.path}` }, page.title, " ", counter) };
  });
  const main = el("main", { tabindex: "-1" });
  const skip = button("Skip to the page", () => main.focus());
  skip.className = "skip";
  const kept = el("div", { class: "stack kept" });
  /** @type {View} */
  let view;
  /** @type {(recovered: boolean) => void} what the present page does when the gateway answers */
  let answered;
  const health = healthCheck((recovered) => answered(recovered));
  noteReads(session.reads ?? []);

  // A count that cannot be read stays as it was; its page says why.
  const recount = () => Promise.allSettled(menu.map(async ({ waiting, counter, unit = "" }) => {
    const n = await waiting?.();
    fill(counter, n ? count(n) + unit : "");
  }));

  function route() {
    let address = location.hash;
    const [path, query] = address.slice(1).split("?");
    const page = menu.find((p) => p.path === path) ?? menu[0];
    const [root, problem] = [el("div", { class: "stack" }), el("p", { class: "problem", role: "alert" })];
    const known = pages.find((p) => p.path === path);
    const misled = path !== "" && page.path !== path;
    /** @type {(() => Promise<unknown>)[]} */
    const refreshes = [];
    let failed = false;
    let typed = false;
    root.addEventListener("input", () => (typed = true));
    answered = (recovered) => {
      if (recovered || failed) refreshes.forEach(attempt);
    };
    /** @type {View["attempt"]} */
    const attempt = (work) => work().then(() => report(), report);
    /** @param {unknown} [error] */
    function report(error) {
      failed = mayPass(error);
      fill(problem, error !== undefined && sentence(error));
    }
    view = {
      root, session, may, attempt, recount,
      params: new URLSearchParams(misled ? "" : query),
      keep: (notice) => kept.prepend(notice),
      onRecovery: (work) => refreshes.push(work),
      every: (milliseconds, work) => repeat(milliseconds, () => attempt(work), () => root.isConnected),
      remember(params) {
        const chosen = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
        // The browser reports a new address only some time after it has set it.
        if (!root.isConnected || location.hash !== address) return;
        history.replaceState(null, "", `#${page.path}?${chosen}`);
        address = location.hash;
      },
    };
    for (const { link } of menu) link.ariaCurrent = link === page.link ? "page" : null;
    document.title = `${page.title} · MCP Gateway`;
    fill(main, el("h1", {}, page.title),
      misled && el("p", { class: "notice" }, known ? `Your rights do not include the page "${known.title}".` : "The address names no page of the console."),
      session.access === "read" && el("p", { class: "notice" }, "Read mode: the configuration, keys and tools can be looked at, but not changed or run."),
      kept, problem, root);
    showMenu(false);
    (async () => page.show(view))().catch((error) => {
      report(error);
      // A page that could not be drawn is drawn again, unless that would lose what has been typed.
      if (mayPass(error)) refreshes.push(async () => typed || route());
    });
  }

  // On a phone the menu is folded away.
  const opener = button("Menu", () => showMenu(opener.ariaExpanded !== "true"));
  opener.className = "opener";
  const showMenu = (/** @type {boolean} */ open) => (opener.ariaExpanded = String(open));

  fill(document.body, skip, health.banner, el("div", { class: "shell" },
    el("header", {}, brand(), opener, el("nav", { "aria-label": "Pages" }, menu.flatMap(({ group, link }, i) => [group !== menu[i - 1]?.group && el("h2", {}, group), link])),
      el("div", { class: "account" },
        el("div", {}, session.name, el("small", {}, session.rights), el("small", { class: "version" }, session.version)),
        button("Sign out", () => view.attempt(signOut)))),
    main));
  for (const { link } of menu) link.addEventListener("click", () => showMenu(false));
  addEventListener("hashchange", () => {
    route();
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  route();
  addEventListener("beforeunload", (event) => document.querySelector("[aria-busy], .kept > *") && isSignedIn() && event.preventDefault());
  repeat(checkInterval, health.check);
  repeat(10_000, recount);
}
