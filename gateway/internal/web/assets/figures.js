// Counts of calls for an hour, a day or a month. Each leads to the calls that it counts.

import { el, refresher } from "./dom.js";
import { count, duration } from "./format.js";
import { linkToLines, tenantChoice } from "./history.js";
import { code, field, select, table } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { AuditFilters, Counts, Usage, UsageRow, View } from "./types.d.ts" */
/** @typedef {typeof periods[number]} Period */
/** @typedef {{ period: Period, tenant: string }} Scope */

const minute = 60_000;

// A period is some whole steps, of which the last is still going on.
export const periods = /** @type {const} */ ([
  { name: "hour", title: "Last hour", since: "59m", by: "minute", step: minute, steps: 60 },
  { name: "day", title: "Last 24 hours", since: "23h", by: "hour", step: 60 * minute, steps: 24 },
  { name: "month", title: "Last 30 days", since: "29d", by: "day", step: 24 * 60 * minute, steps: 30 },
]);

export const refreshInterval = 10_000;

/** A report has no more rows. The last then stands for all the rest. */
const maxRows = 10_000;

/**
 * Returns the fields that choose a period and a tenant, and a way to read them.
 * @param {View} view
 */
export async function scopeChoice({ params }) {
  const period = select(periods.map(({ name, title }) => [name, title]), params.get("period") ?? "day");
  const tenant = await tenantChoice("usage", params.get("tenant"));
  /** @returns {Scope} */
  function scope() {
    const chosen = periods.find(({ name }) => name === period.value);
    if (!chosen) throw new Error(`There is no period "${period.value}". Choose one from the list.`);
    return { period: chosen, tenant: tenant.value };
  }
  return { fields: [field("Period", period), tenant.length > 1 && field("Tenant", tenant)], scope };
}

/** Is a refresher that leaves the keyboard where it was among the links. */
export function figureRefresher(/** @type {Element} */ parent) {
  const refresh = refresher(parent);
  const links = () => [...parent.querySelectorAll(/** @type {"a"} */ ("a:not([tabindex])"))];
  return (/** @type {(Child | Child[])[]} */ ...children) => {
    const focused = links().findIndex((link) => link === document.activeElement);
    refresh(...children);
    links()[focused]?.focus({ preventScroll: true });
  };
}

/** @param {Counts[]} rows */
export function total(rows) {
  const sum = (/** @type {keyof Counts} */ name) => rows.reduce((all, row) => all + row[name], 0);
  return { calls: sum("calls"), failures: sum("failures"), refusals: sum("refusals"), time_ms: sum("time_ms") };
}

/** Only the calls that were let through are timed. */
export const meanTime = (/** @type {Counts} */ { calls, refusals, time_ms }) => (calls > refusals ? time_ms / (calls - refusals) : undefined);

/**
 * Returns the filters that find all the calls of a report. They have no end, since the report has none.
 * @param {Usage} usage
 * @param {Scope} scope
 * @returns {AuditFilters}
 */
export const allCalls = (usage, scope) => ({ calls: "true", since: usage.since, tenant: scope.tenant });

/**
 * Returns the filters that find the calls of a row, or nothing for a row that stands for names beyond a limit.
 * @param {UsageRow} row
 * @param {Usage} usage
 * @param {Scope} scope
 * @returns {AuditFilters | undefined}
 */
export function callsOf(row, usage, scope) {
  const filters = { ...allCalls(usage, scope), tenant: row.tenant ?? scope.tenant };
  if (usage.by === scope.period.by) {
    const began = Date.parse(row.name);
    return { ...filters, since: new Date(began).toISOString(), until: new Date(began + scope.period.step).toISOString() };
  }
  if (row === usage.rows[maxRows - 1]) return undefined;
  if (row.name === "_OTHER" && (usage.by === "caller" || usage.by === "group")) return undefined;
  if (row.name === "" || row.name === "_OTHER") return { ...filters, without: usage.by };
  return { ...filters, [usage.by]: row.name, caller_kind: row.kind, issuer: row.issuer };
}

/**
 * Names one step of a period. Days are those of UTC, and shorter steps are in local time.
 * @param {number} time
 * @param {Period} period
 */
export function stepName(time, period) {
  const date = /** @type {const} */ ({ month: "short", day: "numeric" });
  if (period.by === "day") return `${new Date(time).toLocaleDateString(undefined, { ...date, timeZone: "UTC" })} UTC`;
  return new Date(time).toLocaleString(undefined, { ...(period.by === "hour" && date), hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

/**
 * @param {UsageRow} row
 * @param {Usage} usage
 * @param {Scope} scope
 * @returns {Child | Child[]}
 */
function nameOf(row, usage, scope) {
  if (usage.by === scope.period.by) return stepName(Date.parse(row.name), scope.period);
  const filters = callsOf(row, usage, scope);
  const hasNamesake = row.issuer && usage.rows.some((other) => other.name === row.name && other.issuer && other.issuer !== row.issuer);
  const notes = [row.email ? row.name : row.kind, hasNamesake && row.issuer, !scope.tenant && row.tenant].filter(Boolean).join(" · ");
  const unnamed = !filters ? "All others" : usage.by === "tool" ? "Not in the catalog" : `No ${usage.by}`;
  const name = !filters || filters.without ? el("span", { class: "plain" }, unnamed) : usage.by === "tool" ? code(row.name) : row.email ?? row.name;
  return [name, notes && el("small", {}, notes)];
}

/**
 * @param {number} n
 * @param {AuditFilters | undefined} filters
 * @param {string} [outcome]
 */
export const figure = (n, filters, outcome) => (n && filters ? linkToLines({ ...filters, outcome }, count(n)) : count(n));

export const timeFigure = (/** @type {Counts} */ counts) => {
  const mean = meanTime(counts);
  return mean === undefined ? "–" : duration(mean);
};

/**
 * @param {UsageRow[]} rows those of the report that are to be shown
 * @param {Usage} usage
 * @param {Scope} scope
 * @param {boolean} [withRefusals]
 */
export function usageTable(rows, usage, scope, withRefusals) {
  const heading = usage.by[0].toUpperCase() + usage.by.slice(1);
  const headings = [heading, "#Calls", "#Failed", ...(withRefusals ? ["#Refused"] : []), "#Mean time"];
  return table(headings, rows.map((row) => {
    const filters = callsOf(row, usage, scope);
    const refusals = withRefusals ? [figure(row.refusals, filters, "refused")] : [];
    return [nameOf(row, usage, scope), figure(row.calls, filters), figure(row.failures, filters, "failed"), ...refusals, timeFigure(row)];
  }), "No calls in this time.");
}
