// The changes that admins have made, and how the gateway differs from its file because of them.

import { operate, tenantsFor } from "./api.js";
import { el, fill, refresher } from "./dom.js";
import { count, moment, sentence } from "./format.js";
import { reviewer } from "./review.js";
import { isFullAdmin } from "./settings.js";
import { badge, button, code, copyable, table } from "./widgets.js";

/** @import { HistoryEntry, Outputs, Place, UpdateResult, View } from "./types.d.ts" */

/** @type {Record<string, string>} */
const nouns = { mcpServers: "server", tenants: "tenant", agents: "agent", people: "person" };

const placeName = (/** @type {Place} */ { section, name }) => (name ? `${nouns[section]} ${name}` : section);

const bullets = (/** @type {string[]} */ texts) => el("ul", {}, texts.map((text) => el("li", {}, code(text))));

/** @param {View} view */
export async function showUpdates(view) {
  const [difference, made, outcome] = [el("div", { class: "stack" }), el("div", { class: "made" }), el("div")];
  const [showDifference, showMade, review] = [refresher(difference), refresher(made), reviewer(view)];
  const writable = await tenantsFor("config_undo");

  /** @param {UpdateResult} result */
  async function done({ change }) {
    const notice = el("p", { class: "notice", role: "status", tabindex: "-1" }, `Done, as change ${change}.`);
    fill(outcome, notice);
    notice.focus();
    await load();
  }

  /**
   * @param {string} label
   * @param {string} subject
   * @param {() => Promise<void>} propose
   */
  function action(label, subject, propose) {
    const element = button(label, async () => {
      fill(outcome);
      element.ariaDisabled = "true";
      await propose().catch((error) => {
        fill(outcome, el("p", { class: "problem", role: "alert" }, sentence(error)));
        outcome.scrollIntoView({ block: "nearest" });
      });
      element.ariaDisabled = null;
    });
    element.ariaLabel = `${label}: ${subject}`;
    return element;
  }

  /** @param {HistoryEntry} entry */
  function undo(entry) {
    const { change, section, name = "", keys_only } = entry;
    const isTheirs = section === "tenants" && !keys_only && (writable.all || writable.names.includes(name));
    return (isFullAdmin(view) || isTheirs) && action("Undo", `change ${change}`, () => review.show({
      title: `Undo change ${change}, of ${placeName(entry)}?`, action: "Undo it", operation: "config_undo", input: { change }, done,
      tenant: section === "tenants" ? name : undefined,
      caution: Boolean(keys_only) && "An undo takes away a key that was made, and makes a revoked key work again.",
    }));
  }

  /**
   * A tenant has no such button, since its reset would also take away its stored keys.
   * @param {Place} place
   */
  function reset(place) {
    return isFullAdmin(view) && place.section !== "tenants" && action("Back to the file", placeName(place), () => review.show({
      title: `Take ${placeName(place)} back to what the file says?`, action: "Take it back", input: { ...place, reset: true }, done,
    }));
  }

  /** @param {Outputs["config_export"]} exported */
  function drawDifference({ places, yaml, remove, variables, notes }) {
    showDifference(
      places.length + remove.length + notes.length === 0 && el("p", {}, "Nothing differs from the file, apart from stored keys and blocks."),
      places.map((place) => el("div", { class: "heading" }, el("strong", {}, placeName(place)), el("div", { class: "buttons" }, reset(place)))),
      yaml && el("div", {}, el("h3", {}, "Merge this into the file. A list replaces the one that is there."), copyable(yaml.trimEnd())),
      variables.length > 0 && el("div", {}, el("h3", {}, "Set these variables, which stand for secrets"), bullets(variables)),
      remove.length > 0 && el("div", {}, el("h3", {}, "Take these out of the file"), bullets(remove)),
      notes.map((note) => el("p", { class: "notice" }, note)));
  }

  /** @param {HistoryEntry[]} changes */
  function drawMade(changes) {
    const undone = new Set(changes.map(({ undoes }) => undoes));
    showMade(table(["Change", "What", "#Undo"], changes.map((entry) => [
      [String(entry.change), el("small", {}, moment(entry.at)), el("small", {}, entry.by)],
      [el("strong", {}, placeName(entry)), entry.undoes ? `: undid change ${entry.undoes}` : "", ...(entry.changed ?? []).map((path) => el("div", {}, code(path))),
        entry.more ? el("small", {}, `and ${count(entry.more)} more`) : ""],
      undone.has(entry.change) ? badge("undone", "plain") : entry.undoable && undo(entry),
    ]), "No change has been made here yet."));
  }

  async function load() {
    // An export may need the store, while the history can be shown without it.
    await Promise.all([operate("config_export").then(drawDifference), operate("config_history").then(({ changes }) => drawMade(changes))]);
  }

  fill(view.root, outcome, review.element,
    el("section", { class: "card stack exported", "aria-label": "Differences" }, el("h2", {}, "What differs from the file"), difference),
    el("h2", {}, "Changes made"),
    el("p", { class: "lead" }, "These are the last 100. Those of one server or tenant are undone from the latest backwards. A rotation and a block cannot be undone."),
    made);
  view.every(10_000, load);
}
