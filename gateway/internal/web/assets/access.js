// What a tenant or one of its groups may use, and its rules and limits.

import { latest, operate, tenantsFor } from "./api.js";
import { el, fill } from "./dom.js";
import { reviewer, savedNotice } from "./review.js";
import { isFullAdmin, listOf, settingFields, settingList } from "./settings.js";
import { ticks } from "./ticks.js";
import { button, empty, field, form, select } from "./widgets.js";

/** @import { Setting } from "./settings.js" */
/** @import { ConfigValue, Settings, UpdateResult, View } from "./types.d.ts" */

/** @typedef {{ tenant: string, group: string }} Holder the group is empty for the tenant itself */

/** @type {Setting[]} */
const amounts = [
  { key: "rate_limit", label: "Rate limit", hint: "Such as 600/m. Empty is no limit." },
  { key: "daily_quota", label: "Calls in a day" },
  { key: "max_concurrent", label: "Calls at once" },
];

/** @type {Parameters<typeof settingList>[1]} */
const rules = {
  key: "rules", noun: "rule", fresh: { action: "deny" },
  fields: [
    { key: "match", label: "For the calls of", kind: "lines", hint: "Patterns, one on each line." },
    { key: "action", label: "Action", choices: [["deny", "Deny"], ["approve", "Wait for approval"], ["confirm", "Ask the caller to confirm"]] },
    { key: "enforce", label: "Enforced", choices: [["", "Yes"], ["false", "No, only reported"]] },
    { key: "name", label: "Name" },
    { key: "when", label: "Condition", kind: "code", hint: "In CEL, such as args.amount > 100. Empty is always." },
    { key: "message", label: "Message to the agent" },
    { key: "approvers", label: "Groups that may approve", kind: "lines" },
  ],
};

/** @type {Parameters<typeof settingList>[1]} */
const limits = {
  key: "limits", noun: "limit", fresh: {},
  fields: [
    { key: "match", label: "For the calls of", kind: "lines", hint: "Patterns. Empty is every call." },
    { key: "per", label: "Counted for", choices: [["", "All callers together"], ["caller", "Each caller"]] },
    ...amounts,
  ],
};

/** The keys that this page edits. A tenant's others are written back as they are at the time of the review. */
const edited = ["allow", "deny", "read_only", "rules", "limits", ...amounts.map(({ key }) => key)];

/** @type {Map<string, { base: Settings | undefined, draft: Settings }>} what is not saved yet, so that a look at another page loses nothing */
const unsaved = new Map();

addEventListener("beforeunload", (event) => unsaved.size > 0 && event.preventDefault());

const groupsOf = (/** @type {Settings} */ tenant) => new Map(Object.entries(/** @type {Settings} */ (tenant.groups ?? {})));

/** @type {(a: Settings | undefined, b: Settings | undefined) => boolean} */
const alike = (a, b) => Boolean(a) === Boolean(b) && edited.every((key) => JSON.stringify(a?.[key]) === JSON.stringify(b?.[key]));

/**
 * Returns a copy of what this page edits of a tenant or a group, or undefined if there is no such group.
 * @param {Settings} tenant
 * @param {string} group
 * @returns {Settings | undefined}
 */
function partOf(tenant, group) {
  const part = structuredClone(group ? groupsOf(tenant).get(group) : Object.fromEntries(edited.map((key) => [key, tenant[key]])));
  return Array.isArray(part) ? { allow: part } : /** @type {Settings | undefined} */ (part);
}

/**
 * Returns a tenant with a new part, or without the group if there is none.
 * @param {Settings} tenant
 * @param {string} group
 * @param {Settings | undefined} part
 */
function withPart(tenant, group, part) {
  if (!group) return { ...tenant, ...Object.fromEntries(edited.map((key) => [key, part?.[key]])) };
  const groups = groupsOf(tenant);
  const staysAList = Array.isArray(groups.get(group)) && part && Object.keys(part).length === 1;
  if (part) groups.set(group, staysAList ? part.allow : part);
  else groups.delete(group);
  return { ...tenant, groups: groups.size ? Object.fromEntries(groups) : undefined };
}

/**
 * @param {View} view
 * @param {Holder} holder
 * @param {ConfigValue} stored the tenant
 * @param {boolean} editable
 * @param {(group: string, result?: UpdateResult) => unknown} reopen
 */
function editor(view, holder, stored, editable, reopen) {
  const { tenant, group } = holder;
  const id = JSON.stringify([tenant, group]);
  const found = partOf(stored.value, group);
  const { base, draft } = unsaved.get(id) ?? { base: found, draft: structuredClone(found) ?? { allow: [] } };
  const title = group ? `group ${group} of ${tenant}` : `tenant ${tenant}`;
  const review = reviewer(view);

  function changed() {
    review.clear();
    bar.hidden = alike(base, draft);
    bar.toggleAttribute("data-keep", !bar.hidden);
    if (bar.hidden) unsaved.delete(id);
    else unsaved.set(id, { base, draft });
  }

  /** @param {Settings | undefined} part */
  async function propose(part) {
    await lists.settled();
    // Keys may have been made since the page was drawn, and other groups changed. Only a change of this part is a conflict.
    const now = await operate("config_get", { section: "tenants", name: tenant });
    if (!alike(base, partOf(now.value, group))) {
      throw new Error(`Someone has changed the ${title} since you began, so your changes cannot be saved. Discard them to see theirs.`);
    }
    const addsDeny = listOf(part?.deny).some((pattern) => !listOf(base?.deny).includes(pattern));
    await review.show({
      title: `${part ? "Save" : "Remove"} the ${title}?`, action: part ? "Save" : "Remove", tenant,
      input: structuredClone({ section: "tenants", name: tenant, version: now.version, value: withPart(now.value, group, part) }),
      caution: Boolean(group) && addsDeny && "A group's deny also holds for those of its members whose other groups allow the tool.",
      done(result) {
        unsaved.delete(id);
        return reopen(part ? group : "", result);
      },
    });
  }

  const discard = button("Discard", () => {
    unsaved.delete(id);
    view.attempt(async () => reopen(found ? group : ""));
  });
  const bar = form("card buttons unsaved", () => propose(draft),
    el("button", { class: "primary" }, "Review changes"), discard, el("span", { role: "status" }, "Not saved yet."));
  const lists = ticks(holder, draft, editable, changed);
  const card = (/** @type {string} */ name, /** @type {string} */ lead, /** @type {HTMLElement[]} */ content) => el("section", { class: "card stack", "aria-label": name },
    el("h2", {}, name), el("p", { class: "lead" }, lead), el("fieldset", { class: "stack", disabled: !editable }, content));
  changed();
  return [
    ...(stored.skipped ?? []).map((why) => el("p", { class: "problem" }, why)),
    el("p", { class: "lead" }, group ? "A member may use what both the tenant and one of their groups allow." : "No key, user or group of the tenant gets more than this.",
      !editable && " You may look, but not change it."),
    lists.element,
    card("Rules", "A rule denies or holds the calls that match it.", settingList(draft, rules, changed)),
    card("Limits", `For all ${group ? "members" : "callers"} together. Add a limit for some tools, or for each caller.`,
      [settingFields(draft, amounts, changed), ...settingList(draft, limits, changed)]),
    editable && Boolean(group) && base && form("buttons", () => propose(undefined), el("button", { class: "danger" }, "Remove this group")),
    bar, review.element,
  ];
}

/**
 * Returns a button that opens a form which asks for a name.
 * @param {string} noun
 * @param {HTMLElement} place where the form appears
 * @param {(name: string) => Promise<unknown>} named
 * @param {string} [hint]
 */
function namer(noun, place, named, hint) {
  return button(`New ${noun}`, () => {
    const name = el("input", { required: true, pattern: ".*\\S.*", autocomplete: "off" });
    fill(place, form("card stack", () => named(name.value.trim()), field(`Name of the ${noun}`, name, hint),
      el("div", { class: "buttons" }, el("button", { class: "primary" }, "Continue"), button("Cancel", () => fill(place)))));
    name.focus();
  });
}

/** @param {View} view */
export async function showAccess(view) {
  const { root, params, attempt } = view;
  const [{ sections }, writable] = await Promise.all([operate("config_list_sections"), tenantsFor("config_update")]);
  const tenants = sections.find(({ name }) => name === "tenants")?.entries ?? [];
  const [tenantChoice, groupChoice] = [select(tenants), select([])];
  const [naming, body, review] = [el("div"), el("div", { class: "stack" }), reviewer(view)];
  const picker = el("div", { class: "row" }, field("Tenant", tenantChoice), field("Group", groupChoice));
  /** @type {Holder & { result?: UpdateResult, isNew?: boolean }} */
  let wanted = { tenant: params.get("tenant") ?? tenants[0], group: params.get("group") ?? "" };

  const load = latest(() => operate("config_get", { section: "tenants", name: wanted.tenant }), (stored) => {
    const { tenant, group, result, isNew } = wanted;
    const groups = [...groupsOf(stored.value ?? {}).keys()];
    const isDrafted = isNew || unsaved.has(JSON.stringify([tenant, group]));
    if (group && !groups.includes(group) && isDrafted) groups.push(group);
    fill(groupChoice, [...select([["", "The whole tenant"], ...groups]).options]);
    [tenantChoice.value, groupChoice.value] = [tenant, group];
    if (!stored.value) throw new Error(stored.skipped?.join(" "));
    if (group && !groups.includes(group)) throw new Error(`Tenant "${tenant}" has no group "${group}".`);
    view.remember({ tenant, group });
    const editable = writable.all || writable.names.includes(tenant);
    const notice = result && savedNotice(result);
    newGroup.hidden = !editable;
    fill(body, notice, editor(view, { tenant, group }, stored, editable, (next, saved) => open({ tenant, group: next, result: saved })));
    notice?.focus();
  });

  /** @param {typeof wanted} holder */
  function open(holder) {
    wanted = holder;
    tenantChoice.value = holder.tenant;
    // If the next one cannot be read, the last must not stay under its name.
    for (const part of [naming, body]) fill(part);
    review.clear();
    return load();
  }

  const newGroup = namer("group", naming, (group) => open({ tenant: wanted.tenant, group, isNew: true }), "As the identity provider spells it in a token.");
  const newTenant = namer("tenant", naming, (name) => review.show({
    title: `Add the tenant ${name}?`, action: "Add the tenant", input: { section: "tenants", name, version: "new", value: { allow: [] } },
    caution: !tenants.length && "With a first tenant, access is no longer open: every client then needs a key.",
    done(result) {
      tenants.push(name);
      tenantChoice.append(el("option", { value: name }, name));
      for (const choice of picker.children) choice.removeAttribute("hidden");
      return open({ tenant: name, group: "", result });
    },
  }), "It starts with no tools and no keys.");
  newGroup.hidden = true;
  for (const choice of picker.children) choice.toggleAttribute("hidden", !tenants.length);
  picker.append(newGroup, isFullAdmin(view) ? newTenant : "");
  tenantChoice.addEventListener("change", () => attempt(() => open({ tenant: tenantChoice.value, group: "" })));
  groupChoice.addEventListener("change", () => attempt(() => open({ tenant: wanted.tenant, group: groupChoice.value, isNew: true })));
  fill(root, picker, naming, review.element, body);
  if (wanted.tenant === undefined) return fill(body, empty("Access is open: there are no tenants, and whoever reaches the gateway may use every tool."));
  if (!tenants.includes(wanted.tenant)) {
    tenantChoice.value = "";
    throw new Error(`There is no tenant "${wanted.tenant}" among those that you may see.`);
  }
  await open(wanted);
}
