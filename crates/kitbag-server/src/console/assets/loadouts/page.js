// The loadouts, and making a new one.

import { events, list, overview, Problem, send } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h, href } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { field, line } from "../lib/forms.js";
import { region } from "../lib/region.js";
import { badge, button, empty, heading, paged, table } from "../lib/widgets.js";
import { editor, isUnsaved } from "./editor.js";

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function loadoutsPage(visit) {
  const { params, signal } = visit;
  const name = params.get("name");
  if (name) return [h("a", { class: "back", href: href("loadouts") }, "← All loadouts"), editor(name, visit)];
  const { element, reload } = region(
    /** @returns {Promise<Omit<LoadoutDetail, "actions">[]>} */
    () => list("toolbox/loadouts", "loadouts", {}, signal),
    (items) =>
      items.length
        ? paged(items, (shown) =>
            table(
              "Loadouts",
              [
                ["Loadout", "lead"],
                ["Grants", "wide state"],
                ["Tokens", "numeric"],
              ],
              shown.map(row),
            ),
          )
        : empty(
            "There are no loadouts yet",
            "Without one, an agent gets every connected tool. Make one to grant less.",
          ),
  );
  events.addEventListener("revision", reload, { signal });
  return [
    heading(
      "Loadouts",
      "The part of the catalog that each agent gets.",
      button("New loadout", create, { class: "primary" }),
    ),
    element,
  ];
}

/**
 * @param {Omit<LoadoutDetail, "actions">} entry
 * @returns {Child[]}
 */
function row({ name, loadout, tokens }) {
  const link = h("a", { class: "id", href: href("loadouts", { name }) }, name);
  return [
    [
      h(
        "div",
        { class: "controls" },
        link,
        loadout.readOnly && badge("read-only"),
        isUnsaved(name) && badge("unsaved", "warn"),
      ),
      h("p", { class: "muted clamp" }, loadout.description),
    ],
    h("p", { class: "muted clamp" }, loadout.toolIds.slice(0, 20).join(", ") || "Nothing"),
    tokens == null ? "–" : number(tokens),
  ];
}

/** @returns {Promise<void>} */
async function create() {
  const [input, about] = [line({ required: true }), h("input")];
  const body = [field("Name", input, "It starts out granting nothing."), field("Description", about)];
  const isDone = await ask({ title: "New loadout", body, verb: "Create" }, async () => {
    const name = input.value.trim();
    if ((await overview()).loadouts.includes(name))
      throw new Problem(`There is a loadout \`${name}\` already.`, "Choose another name.");
    await send("PUT", "toolbox/loadouts", {
      name,
      loadout: { description: about.value || undefined, toolIds: [] },
    });
  });
  if (isDone) location.hash = href("loadouts", { name: input.value.trim() });
}
