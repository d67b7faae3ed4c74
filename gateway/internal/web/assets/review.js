// What a change would do, from its dry run, and the button that makes it.

import { operate, tenantsFor } from "./api.js";
import { el, fill } from "./dom.js";
import { count, moment, sentence } from "./format.js";
import { badge, button, code, disclosure, facts, form, table } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Diff, Holder, Replay, SomeTools, UpdateResult, View } from "./types.d.ts" */

/**
 * @typedef {object} Proposal
 * @property {string} title
 * @property {"config_update" | "config_undo"} [operation]
 * @property {object} input is sent as it is, first in the dry run and then for good
 * @property {string} [tenant] the one that it changes, if any
 * @property {boolean} [connect]
 * @property {string} action the label of the button
 * @property {string | false} [caution] what the dry run cannot tell
 * @property {(result: UpdateResult) => unknown} done
 */

const replayedSpan = "7d";
const shownAtFirst = 8;
const shownAtMost = 500;

export const counted = (/** @type {number} */ n, /** @type {string} */ noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/**
 * Draws the first items, and more of them on request.
 * @template T
 * @param {T[]} items
 * @param {(some: T[]) => HTMLElement} draw
 */
function firstOf(items, draw) {
  const beyond = items.length - shownAtMost;
  const rest = () => el("div", {}, draw(items.slice(shownAtFirst, shownAtMost)), beyond > 0 && el("small", {}, `and ${count(beyond)} that are not shown`));
  return el("div", {}, draw(items.slice(0, shownAtFirst)), items.length > shownAtFirst && disclosure(`${count(items.length - shownAtFirst)} more`, rest));
}

/** @param {Holder} holder */
function holderName({ tenant, kind, name }) {
  if (kind === "tenant") return tenant ? `tenant ${tenant}` : "open access";
  if (!name) return `tokens of ${tenant} that have none of its ${kind}s`;
  return tenant ? `${kind} ${tenant}/${name}` : `${kind} ${name}`;
}

const holders = (/** @type {Holder[]} */ who) => firstOf(who, (some) => el("strong", {}, some.map(holderName).join(", ")));

/**
 * @param {"Gains" | "Loses"} verb
 * @param {SomeTools[]} tools
 */
function toolsOf(verb, tools) {
  const line = (/** @type {SomeTools} */ { server, count: n, all, names = [] }) => el("div", { class: verb.toLowerCase() },
    `${verb} ${all && n > 1 ? "all " : ""}${counted(n, "tool")} of ${server}`, firstOf(names, (some) => code(some.join(", "))));
  return tools.length > 0 && firstOf(tools, (some) => el("div", {}, some.map(line)));
}

const part = (/** @type {string} */ title, /** @type {(Child | Child[])[]} */ ...content) => el("section", { "aria-label": title }, el("h3", {}, title), ...content);

/** @param {Diff} diff */
function access({ access: changes, unread }) {
  const unknown = unread.filter(({ who }) => who.length);
  const stack = (/** @type {HTMLElement[]} */ children) => el("div", { class: "stack" }, children);
  return part("Who gains and loses",
    changes.length + unknown.length === 0 && el("p", {}, "Nobody gains or loses a tool."),
    firstOf(changes, (some) => stack(some.map(({ who, gains, loses }) => el("div", {}, holders(who), toolsOf("Gains", gains), toolsOf("Loses", loses))))),
    unknown.length > 0 && firstOf(unknown, (some) => stack(some.map(({ server, why, who }) => el("div", { class: "notice" },
      `The tools of ${server} are not known, because ${why}. These may gain or lose some:`, holders(who))))));
}

/** @param {Replay} replay */
function replayed({ calls, refused, held, allowed, changes, open, since, gaps = [] }) {
  const from = since ? ` since ${moment(since)}` : "";
  // The time before the history began is a gap too, but the text says where the replay starts.
  const missing = [...new Set(gaps.filter((gap) => new Date(gap.until) > new Date(since ?? 0)).map(({ detail }) => detail))];
  const rows = (/** @type {Replay["changes"]} */ some) => el("div", { class: "replayed" }, table(["#Calls", "Caller", "Name", "Would be", "Why"],
    some.map((c) => [count(c.calls), [c.caller, el("small", {}, c.tenant)], code(c.name), `${c.now}, was ${c.was}`, c.why]), ""));
  return [
    el("p", {}, calls === 0 ? `There are no calls to replay${from}.`
      : `Of ${counted(calls, "call")}${from}, ${count(refused)} would be refused, ${count(held)} held for a person and ${count(allowed)} newly let through. Limits and hooks are not replayed.`),
    changes.length > 0 && firstOf(changes, rows),
    ...open.map(({ rule, lacks, calls: n }) => el("p", { class: "notice" }, `${counted(n, "call")} cannot be judged, because the history lacks the ${lacks} that ${rule} reads.`)),
    missing.length > 0 && el("p", { class: "notice" }, `Calls may be missing: ${missing.join("; ")}.`),
  ];
}

/** @param {Diff["settings"]} changes */
function settings(changes) {
  const lines = (/** @type {Diff["settings"][0]} */ { path, old, new: now }) =>
    [old && el("del", {}, `− ${path.join(".")}: ${old}`), now && el("ins", {}, `+ ${path.join(".")}: ${now}`)];
  return changes.length > 0 && part("Settings", firstOf(changes, (some) => el("pre", { class: "difference exact" }, some.flatMap(lines))));
}

/** @param {NonNullable<UpdateResult["connection"]>} connection */
function connectionReport({ state, error, tools, revision, transport, problems = [], listed }) {
  const item = (/** @type {typeof listed[0]} */ { name, description, readOnly }) =>
    el("li", {}, code(name), " ", readOnly && badge("read-only", "plain"), description && el("small", {}, description));
  if (state !== "ready") return part("Connection", el("p", { class: "problem" }, `It failed: ${error}`));
  return part("Connection",
    el("p", {}, badge("Connected", "good"), ` It has ${counted(tools, "tool")}, and speaks ${revision} over ${transport}.`,
      tools > listed.length && ` These are the first ${count(listed.length)}.`),
    problems.map((problem) => el("p", { class: "notice" }, problem)),
    firstOf(listed, (some) => el("ul", { class: "listed" }, some.map(item))));
}

/**
 * Makes the dry run, with a replay if the admin may read the calls that it concerns.
 * @param {Proposal} proposal
 */
async function dryRun({ operation = "config_update", input, tenant = "", connect }) {
  const { all, names } = await tenantsFor("audit_recent");
  const since = all || names.includes(tenant) ? replayedSpan : undefined;
  const result = await operate(operation, { ...input, connect, dry_run: true, since });
  return { result, whyNot: result.not_replayed ? sentence(result.not_replayed) : "Your rights do not include the history." };
}

/** Says that a change is made. */
export const savedNotice = (/** @type {UpdateResult} */ { applied, change }) => el("p", { class: "notice", role: "status", tabindex: "-1" },
  applied ? [`Saved as change ${change}. `, el("a", { href: "#changes" }, "Undo it, or copy it to the file"), "."] : "Nothing has changed.");

/**
 * Returns the place where a page shows one proposal at a time. The page clears it when its fields change.
 * @param {View} view
 */
export function reviewer(view) {
  const element = el("div");
  let turn = 0;

  function clear() {
    turn++;
    fill(element);
  }

  /** @param {Proposal} proposal */
  async function show(proposal) {
    clear();
    const [mine, opener] = [turn, document.activeElement];
    const { result, whyNot } = await dryRun(proposal);
    if (mine !== turn) return;
    const { diff, connection, warnings = [], changed } = result;
    const isUndo = proposal.operation === "config_undo";
    const isNeeded = isUndo || Boolean(changed);
    const cancel = button(isNeeded ? "Cancel" : "Close", () => {
      clear();
      if (opener instanceof HTMLElement) opener.focus();
    });
    const decide = form("buttons", async () => {
      // The version makes sure that what is replaced is what was reviewed. An undo is refused after any later change.
      const saved = await (isUndo ? operate("config_undo", proposal.input) : operate("config_update", { version: result.version, ...proposal.input }));
      clear();
      view.recount();
      await view.attempt(async () => proposal.done(saved));
    }, isNeeded && el("button", { class: "primary" }, connection?.error ? `${proposal.action} anyway` : proposal.action), cancel);
    const card = el("section", { class: "card stack review", "aria-label": "Review", tabindex: "-1" },
      el("h2", {}, proposal.title),
      result.section === "mcpServers" && Boolean(result.value?.url) && facts([["URL", code(String(result.value.url))]]),
      connection && connectionReport(connection),
      isNeeded ? [
        ...[...warnings.map(sentence), proposal.caution].map((text) => text && el("p", { class: "notice" }, text)),
        access(diff),
        part("Recent calls", diff.replay ? replayed(diff.replay) : el("p", {}, `They were not replayed. ${whyNot}`)),
        settings(diff.settings),
      ] : el("p", {}, "No setting changes."),
      decide);
    fill(element, card);
    card.focus({ preventScroll: true });
    card.scrollIntoView();
  }

  return { element, clear, show };
}
