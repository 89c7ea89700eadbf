// Actions that are called at set times.

import { jsonOf } from "../call/fields.js";
import { get, overview, send } from "../lib/api.js";
import { ask, confirmLoss } from "../lib/dialog.js";
import { h, href } from "../lib/dom.js";
import { visible } from "../lib/format.js";
import { field, line, loadoutSelect } from "../lib/forms.js";
import { stringify } from "../lib/json.js";
import { poll, region } from "../lib/region.js";
import { actionId, button, empty, heading, paged, prose, table, time } from "../lib/widgets.js";

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function schedulesPage({ signal, who }) {
  const place = { first: 0 };
  /** @type {(schedule: Schedule) => Child[]} */
  const row = ({ name, when, action, input, loadout, next, lastRun }) => {
    const remove = () =>
      confirmLoss("Remove", name, "It begins no further run.", () =>
        send("DELETE", "toolbox/schedules", { name }),
      );
    return [
      [
        h("strong", {}, name),
        h(
          "p",
          { class: "muted clamp" },
          actionId(action),
          " ",
          visible(stringify(input)),
          loadout && ` under ${loadout}`,
        ),
      ],
      [h("code", {}, when.cron), h("p", { class: "muted small" }, when.zone)],
      [
        next ? time(next) : "Never",
        lastRun && h("p", {}, h("a", { href: href("runs", { id: lastRun }) }, "Last run")),
      ],
      button("Remove", () => remove().finally(reload), { "aria-label": `Remove ${name}`, "data-key": name }),
    ];
  };
  /** @type {(shown: Schedule[]) => HTMLElement} */
  const page = (shown) =>
    table(
      "Schedules",
      [["Schedule", "lead"], ["Times", "wide"], ["Next"], ["Manage", "manage"]],
      shown.map(row),
    );
  const { element, reload } = region(
    /** @returns {Promise<{schedules: Schedule[]}>} */
    () => get("toolbox/schedules", {}, signal),
    ({ schedules }) =>
      schedules.length
        ? paged(schedules, page, place)
        : empty("There are no schedules", "A schedule calls an action at set times."),
  );
  poll(signal, reload);
  const about = who.features.agents
    ? prose("They run while this console or `kitbag worker` does.")
    : "The server calls these actions at set times.";
  return [
    heading(
      "Schedules",
      about,
      button("New schedule", () => add().finally(reload), { class: "primary" }),
    ),
    element,
  ];
}

/** @returns {Promise<void>} */
async function add() {
  const [name, action] = [line({ required: true }), line({ required: true, placeholder: "git.log" })];
  const cron = line({ required: true, class: "code", placeholder: "0 9 * * MON-FRI" });
  const zone = line({ required: true, value: Intl.DateTimeFormat().resolvedOptions().timeZone });
  const input = h("textarea", { class: "code", spellcheck: "false", placeholder: "{}" });
  const loadout = loadoutSelect((await overview()).loadouts, "None: every connected tool", "");
  const body = [
    field("Name", name),
    h(
      "div",
      { class: "pair" },
      field("Times", cron, "Minute, hour, day, month and weekday, as in cron."),
      field("Time zone", zone),
    ),
    field("Action", action),
    field("Input as JSON", input),
    field("Under loadout", loadout),
  ];
  await ask({ title: "New schedule", body, verb: "Create", isWide: true }, () =>
    send("POST", "toolbox/schedules", {
      name: name.value.trim(),
      cron: cron.value,
      zone: zone.value.trim(),
      action: action.value.trim(),
      input: jsonOf(input.value.trim() || "{}", "The input"),
      loadout: loadout.value || undefined,
    }),
  );
}
