// The keys of a loadout beside its grants: approvals, pins, rates, budgets and switches.

import { jsonOf } from "../call/fields.js";
import { Problem } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { visible } from "../lib/format.js";
import { checkbox, chip, field, line, select } from "../lib/forms.js";
import { Literal, stringify } from "../lib/json.js";
import { button, prose } from "../lib/widgets.js";
import { EFFECTS } from "./draft.js";

const ENTRY = "A tool, an action such as `git.push`, or a pattern such as `*.delete_*`.";

/** @type {["readOnly" | "scripts" | "markUntrusted" | "auditContent", string, string][]} */
const SWITCHES = [
  ["readOnly", "Read-only", "Grants only the actions that read."],
  ["scripts", "Scripts", "The agent can join many calls in a script, and read only its value."],
  [
    "markUntrusted",
    "Mark results as untrusted",
    "Fences all that tools say as text that must not be obeyed.",
  ],
  ["auditContent", "Log inputs and results", "Keeps them in the audit log, where admins can read them."],
];
/** @type {["resultBudget" | "maxDirectActions" | "maxSchemaBytes", string, string][]} */
const BUDGETS = [
  ["resultBudget", "Bytes of a result", "A larger one becomes a preview, which the agent can page through."],
  ["maxDirectActions", "Direct actions", "An edit that would list more is refused."],
  ["maxSchemaBytes", "Bytes of direct schemas", "Likewise."],
];
/** @type {[keyof RateLimit, string, string][]} */
const RATES = [
  ["calls", "Calls in a period", ""],
  ["perMs", "Period in milliseconds", "A minute by default."],
  ["concurrent", "Calls at once", ""],
];

/**
 * Throws if a number's field holds something else. Such a field keeps what was typed, so that nothing is dropped in silence.
 * @param {Rules} rules
 * @returns {void}
 */
export function checkNumbers(rules) {
  const values = [
    ...BUDGETS.map(([key, label]) => [label, rules[key]]),
    ...RATES.map(([key, label]) => [label, rules.rateLimit?.[key]]),
  ];
  const [label] = values.find(([, value]) => typeof value === "string") ?? [];
  if (label)
    throw new Problem(
      `“${label}” is not a whole number above zero.`,
      "Correct it under Rules, or leave it empty.",
    );
}

/**
 * @param {import("./draft.js").Draft} draft
 * @param {boolean} hasPeople whether people sign in to this server
 * @param {() => void} onChange
 * @returns {HTMLElement}
 */
export function rulesForm(draft, hasPeople, onChange) {
  /** @type {<Key extends keyof Rules>(key: Key, value: Rules[Key]) => void} */
  const set = (key, value) => {
    draft.setRule(key, value);
    onChange();
  };
  /** @type {(title: string, ...content: Child[]) => HTMLElement} */
  const group = (title, ...content) =>
    h("section", { class: "card padded stack", "aria-label": title }, h("h2", {}, title), content);

  const description = h("input", { value: draft.rules.description, "data-key": "description" });
  description.addEventListener("input", () => set("description", description.value));
  const switches = SWITCHES.map(([key, label, help]) => {
    const { element, box } = checkbox(label, draft.rules[key], help);
    box.addEventListener("change", () => set(key, box.checked));
    return element;
  });
  const offers = /** @type {const} */ (["resources", "prompts"]).map((key) => {
    const picker = select(
      [
        ["false", "Not granted"],
        ["true", "Granted"],
        ['"tools"', "Also as tools"],
      ],
      stringify(draft.rules[key] ?? false),
    );
    picker.addEventListener("change", () => set(key, JSON.parse(picker.value)));
    return field(prose(`Servers' ${key}`), picker);
  });

  /** @type {(entry: string) => boolean} */
  const isEffect = (entry) => EFFECTS.some((effect) => effect === entry);
  const confirmed = () => draft.rules.confirm ?? [];
  const level = select(
    [
      ["", "No call"],
      ["destructive", "Calls that can lose something"],
      ["write", "Calls that change anything"],
      ["read", "Every call"],
    ],
    EFFECTS.find((effect) => confirmed().includes(effect)),
  );
  level.addEventListener("change", () =>
    set("confirm", [level.value, ...confirmed().filter((entry) => !isEffect(entry))].filter(Boolean)),
  );
  const approvals = [
    field("By effect", level),
    entryList(
      "And these",
      ENTRY,
      () => confirmed().filter((entry) => !isEffect(entry)),
      (entries) => set("confirm", [...confirmed().filter(isEffect), ...entries]),
    ),
    (hasPeople || draft.rules.approvers) &&
      entryList(
        "Who may approve",
        "`group:NAME` or `user:ADDRESS`. Without any, the caller and the admins may.",
        () => draft.rules.approvers ?? [],
        (all) => set("approvers", all),
      ),
  ];

  const rates = RATES.map(([key, label, help]) =>
    numberField(label, help, draft.rules.rateLimit?.[key], (value) =>
      set("rateLimit", { ...draft.rules.rateLimit, [key]: value }),
    ),
  );
  const budgets = BUDGETS.map(([key, label, help]) =>
    numberField(label, help, draft.rules[key], (value) => set(key, value)),
  );
  return h(
    "div",
    { class: "columns" },
    group("General", field("Description", description), switches, h("div", { class: "pair" }, offers)),
    h(
      "div",
      { class: "stack" },
      group("Ask for an approval of", approvals),
      group(
        "Pins",
        pins(
          () => draft.rules.pin ?? {},
          (all) => set("pin", all),
        ),
      ),
    ),
    group("Rate", rates),
    group("Budgets", budgets),
  );
}

/**
 * @param {string} label
 * @param {string} help
 * @param {Amount | undefined} value
 * @param {(value: Amount | undefined) => void} set
 * @returns {HTMLElement}
 */
function numberField(label, help, value, set) {
  const shown = typeof value === "string" ? value : value !== undefined && stringify(value);
  const input = line({ inputmode: "numeric", placeholder: "Not set", value: shown, "data-key": label });
  input.addEventListener("input", () => {
    const text = input.value.trim();
    set(/^[1-9]\d*$/.test(text) ? new Literal(text) : text || undefined);
  });
  return field(label, input, help);
}

/**
 * A list of entries. Leaving the field adds its entry too, so that one which was typed is not lost on the way to Save.
 * @param {string} label
 * @param {string} help
 * @param {() => string[]} entries
 * @param {(entries: string[]) => void} set
 * @returns {HTMLElement}
 */
function entryList(label, help, entries, set) {
  const [chips, input] = [
    h("div", { class: "controls" }),
    line({ placeholder: "Type one, and press Enter", "data-key": label }),
  ];
  /** @type {(all: string[]) => void} */
  const change = (all) => {
    set(all);
    paint();
  };
  const paint = () =>
    fill(
      chips,
      entries().map((entry) => chip(entry, "", () => change(entries().filter((other) => other !== entry)))),
    );
  input.addEventListener("change", () => {
    if (input.value.trim()) change([...new Set([...entries(), input.value.trim()])]);
    input.value = "";
  });
  paint();
  return h("div", { class: "stack" }, field(label, input, prose(help)), chips);
}

/**
 * @param {() => NonNullable<Rules["pin"]>} all
 * @param {(all: NonNullable<Rules["pin"]>) => void} set
 * @returns {Child}
 */
function pins(all, set) {
  const chips = h("div", { class: "controls" });

  /**
   * @param {string} entry
   * @param {string} name
   * @param {unknown} value `undefined` takes the pin out
   * @returns {void}
   */
  function change(entry, name, value) {
    const own = Object.entries({ ...all()[entry], [name]: value }).filter(([, each]) => each !== undefined);
    const entries = Object.entries({ ...all(), [entry]: Object.fromEntries(own) });
    set(Object.fromEntries(entries.filter(([, values]) => Object.keys(values).length)));
    paint();
  }

  /** @returns {void} */
  function paint() {
    const each = Object.entries(all()).map(([entry, values]) =>
      Object.entries(values).map(([name, value]) =>
        chip(entry, visible(`${name} = ${stringify(value)}`), () => change(entry, name, undefined)),
      ),
    );
    fill(chips, each);
  }

  /** @returns {Promise<boolean>} */
  function add() {
    const [entry, name, value] = [line({ required: true }), line({ required: true }), line()];
    const kind = select([
      ["text", "Text"],
      ["json", "JSON, such as 42 or true"],
    ]);
    const body = [
      field("For", entry, prose(ENTRY)),
      field("Argument", name),
      h("div", { class: "pair" }, field("Value", value), field("It is", kind)),
    ];
    return ask({ title: "Pin an argument", body, verb: "Pin" }, async () =>
      change(
        entry.value.trim(),
        name.value.trim(),
        kind.value === "json" ? jsonOf(value.value, "The value") : value.value,
      ),
    );
  }

  paint();
  const about = h(
    "p",
    { class: "muted small" },
    "A pinned argument has a fixed value, and the agent does not see it.",
  );
  return [about, chips, h("div", {}, button("Pin an argument", add))];
}
