// The filters of the audit page.

import { el, fill } from "./dom.js";
import { tenantChoice } from "./history.js";
import { button, field, onTyping, select } from "./widgets.js";

/** @import { AuditFilters } from "./types.d.ts" */

const outcomes = ["ok", "tool_error", "error", "cancelled", "pending", "denied", "unknown", "limited", "unauthenticated", "invalid", "unavailable"];

/** Filters that only links set. Each shows as a button that takes it away. */
const linked = /** @type {const} */ ({
  calls: () => "Tool calls only",
  caller: (/** @type {string} */ name) => `Caller: ${name}`,
  caller_kind: (/** @type {string} */ kind) => `Kind: ${kind}`,
  issuer: (/** @type {string} */ name) => `Issuer: ${name}`,
  group: (/** @type {string} */ name) => `Group: ${name}`,
  server: (/** @type {string} */ name) => `Server: ${name}`,
  without: (/** @type {string} */ what) => (what === "tool" ? "Not in the catalog" : `No ${what}`),
  would: (/** @type {string} */ action) => `A rule would ${action}`,
});

/** @type {Record<string, number>} */
const units = { m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Returns the milliseconds of an age such as 24h, and nothing for any other text. */
function ageOf(text = "") {
  const [, number, unit] = /^(\d{1,5})([mhd])$/.exec(text) ?? [];
  return number ? Number(number) * units[unit] : undefined;
}

/**
 * Returns the input of audit_recent. An age becomes a time, or each page would begin later than the one before.
 * @param {AuditFilters} filters
 */
export function asInput(filters) {
  const age = ageOf(filters.since);
  return { ...filters, calls: Boolean(filters.calls), since: age === undefined ? filters.since : new Date(Date.now() - age).toISOString() };
}

/** Returns a time as a datetime-local field has it. */
function localText(time = "") {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? "" : new Date(date.getTime() - date.getTimezoneOffset() * units.m).toISOString().slice(0, 16);
}

/**
 * @param {AuditFilters} filters
 * @param {() => void} changed
 */
function timeFields(filters, changed) {
  const isRange = Boolean(filters.until || (filters.since && ageOf(filters.since) === undefined));
  const time = select([["", "Any time"], ["1h", "Last hour"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"], ["range", "Between…"]], isRange ? "range" : filters.since);
  const bounds = /** @type {const} */ ([["since", "From"], ["until", "Before"]]).map(([name, label]) => {
    const input = el("input", { type: "datetime-local", value: isRange ? localText(filters[name]) : "" });
    const read = () => (filters[name] = input.value && new Date(input.value).toISOString());
    onTyping(input, () => {
      read();
      changed();
    });
    const element = field(`${label} (local time)`, input);
    element.hidden = !isRange;
    return { element, read };
  });
  time.addEventListener("change", () => {
    Object.assign(filters, { since: time.value, until: "" });
    for (const { element, read } of bounds) {
      element.hidden = time.value !== "range";
      if (!element.hidden) read();
    }
    changed();
  });
  return [field("Time", time), ...bounds.map(({ element }) => element)];
}

/**
 * Returns the filters that an address has, and the controls that change them.
 * @param {URLSearchParams} params
 * @param {() => void} changed
 */
export async function auditFilters(params, changed) {
  /** @type {AuditFilters} */
  const filters = Object.fromEntries(params);

  /**
   * @param {"person" | "tool" | "contains"} name
   * @param {string} placeholder
   */
  function text(name, placeholder) {
    const input = el("input", { type: "search", value: filters[name] ?? "", placeholder, autocapitalize: "none", spellcheck: "false" });
    onTyping(input, () => {
      filters[name] = input.value.trim();
      changed();
    });
    return input;
  }
  /**
   * @param {"tenant" | "outcome"} name
   * @param {HTMLSelectElement} list
   */
  function choice(name, list) {
    list.addEventListener("change", () => {
      filters[name] = list.value;
      changed();
    });
    return list;
  }

  const tenant = choice("tenant", await tenantChoice("audit_recent", params.get("tenant")));
  const outcome = choice("outcome", select([["", "Any"], ["failed", "Any failure"], ["refused", "Any refusal"], ...outcomes], filters.outcome));
  const chips = el("div", { class: "chips" });
  fill(chips, /** @type {(keyof typeof linked)[]} */ (Object.keys(linked)).map((name) => {
    const value = filters[name];
    if (!value) return undefined;
    const chip = button(`${linked[name](value)} ×`, () => {
      filters[name] = "";
      chip.remove();
      outcome.focus();
      changed();
    });
    chip.title = "Remove this filter";
    return chip;
  }));
  const element = el("div", { class: "stack", role: "search" },
    el("div", { class: "filters" }, timeFields(filters, changed), field("Person", text("person", "Email or name")), field("Tool", text("tool", "server__name")),
      field("Outcome", outcome), tenant.length > 1 && field("Tenant", tenant), field("Text", text("contains", "Anywhere in the line"))),
    chips);
  return { filters, element };
}
