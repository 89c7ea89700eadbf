// A loadout being edited. It resolves entries as the server does, and changes as few of them as it can.

import { stringify } from "../lib/json.js";
import { covers, isPattern, names, toolOf } from "./patterns.js";

/** @type {Exposure[]} where several patterns match, the exposure that is later here wins */
const RANK = ["direct", "search", "hidden"];
/** @type {Effect[]} */
export const EFFECTS = ["read", "write", "destructive"];

export class Draft {
  /** @param {Loadout} stored */
  constructor(stored) {
    const { toolIds, exposure = {}, ...rules } = stored;
    this.stored = stored;
    this.grants = new Set(toolIds);
    this.exposure = new Map(Object.entries(exposure));
    /** @type {Rules} each is replaced whole, and is `undefined` for its default */
    this.rules = rules;
    this.grantPatterns = toolIds.filter(isPattern);
    this.exposurePatterns = [...this.exposure].filter(([entry]) => isPattern(entry));
  }

  /** @returns {void} */
  #findPatterns() {
    this.grantPatterns = [...this.grants].filter(isPattern);
    this.exposurePatterns = [...this.exposure].filter(([entry]) => isPattern(entry));
  }

  /**
   * @param {Action} action
   * @returns {string | undefined} the tool or the pattern that grants it along with others
   */
  broadGrant({ id }) {
    return this.grants.has(toolOf(id))
      ? toolOf(id)
      : this.grantPatterns.find((pattern) => names(pattern, id));
  }

  /**
   * @param {Action} action
   * @returns {boolean} whether being read-only keeps the loadout from granting it
   */
  excludes({ effect }) {
    return this.rules.readOnly === true && effect !== "read";
  }

  /**
   * @param {Action} action
   * @returns {Setting}
   */
  settingOf(action) {
    if (this.excludes(action) || (!this.grants.has(action.id) && !this.broadGrant(action))) return "off";
    return this.exposure.get(action.id) ?? this.#inherited(action);
  }

  /**
   * @param {Action} action
   * @returns {Exposure} what it would have without an entry of its own
   */
  #inherited({ id }) {
    const ranks = this.exposurePatterns
      .filter(([pattern]) => names(pattern, id))
      .map(([, how]) => RANK.indexOf(how));
    return RANK[Math.max(...ranks)] ?? this.exposure.get(toolOf(id)) ?? "direct";
  }

  /**
   * @param {Action} action
   * @returns {boolean} whether a call asks first; an effect in `confirm` covers the more harmful ones too
   */
  needsApproval({ id, effect }) {
    const effects = /** @type {string[]} */ (EFFECTS.slice(0, EFFECTS.indexOf(effect) + 1));
    return (this.rules.confirm ?? []).some((entry) => effects.includes(entry) || names(entry, id));
  }

  /**
   * @param {Action} action
   * @param {Setting} setting
   * @returns {string | undefined} why the action cannot be given that setting
   */
  obstacle(action, setting) {
    if (this.excludes(action)) return setting === "off" ? undefined : "The loadout is read-only";
    if (isPattern(action.id)) return "Its name has a *, so an entry for it would be a pattern";
    const grant = setting === "off" && this.broadGrant(action);
    return grant ? `It is granted through ${grant}. Hide it, or remove that grant` : undefined;
  }

  /**
   * @param {Action} action
   * @param {Setting} setting
   * @returns {boolean} whether it has that setting now
   */
  set(action, setting) {
    const { id } = action;
    if (this.settingOf(action) === setting) return true;
    if (this.obstacle(action, setting)) return false;
    if (setting === "off") this.grants.delete(id);
    else if (!this.broadGrant(action)) this.grants.add(id);
    const stored = this.stored.exposure?.[id];
    if (setting === "off" || (setting === this.#inherited(action) && setting !== stored))
      this.exposure.delete(id);
    else this.exposure.set(id, setting);
    return true;
  }

  /**
   * @param {string} tool
   * @param {Action[]} actions all of the tool's
   * @returns {string | undefined} the pattern that would still grant some of them if the tool were set to off
   */
  outerGrant(tool, actions) {
    const outer = this.grantPatterns.filter((pattern) => !pattern.startsWith(`${tool}.`));
    return outer.find((pattern) => actions.some(({ id }) => names(pattern, id)));
  }

  /**
   * @param {Action} action
   * @returns {boolean} whether its setting was chosen for it, and not for its whole tool
   */
  hasOwnSetting(action) {
    const { id } = action;
    const isSingledOut = this.exposurePatterns.some(
      ([pattern]) => names(pattern, id) && !covers(pattern, toolOf(id)),
    );
    return (
      this.settingOf(action) !== "off" && (this.exposure.has(id) || !this.broadGrant(action) || isSingledOut)
    );
  }

  /**
   * Gives a whole tool a setting, the actions that it gets later included.
   * @param {string} tool
   * @param {Setting} setting
   * @param {Action[]} actions all of the tool's
   * @param {Action[]} spared those of them that stay as they are
   * @returns {void}
   */
  setTool(tool, setting, actions, spared) {
    const before = new Map(spared.map((action) => [action, this.settingOf(action)]));
    this.exposure.delete(`${tool}.*`);
    // An entry that hides an action stays unless the tool is to be shown, so that it applies again if the tool is
    // granted later.
    for (const { id } of actions) {
      if (this.exposure.get(id) !== "hidden" || setting === "direct" || setting === "search")
        this.exposure.delete(id);
    }
    if (setting === "off") {
      [...this.grants]
        .filter((entry) => entry === tool || entry.startsWith(`${tool}.`))
        .forEach((entry) => this.grants.delete(entry));
      this.exposure.delete(tool);
      return this.#findPatterns();
    }
    if (!this.grantPatterns.some((pattern) => covers(pattern, tool))) this.grants.add(tool);
    this.#findPatterns();
    if (setting === "direct" && this.stored.exposure?.[tool] !== setting) this.exposure.delete(tool);
    else this.exposure.set(tool, setting);
    // A pattern outranks a tool's entry. Only another pattern can override it for actions that the tool gets later too.
    const isOutranked = this.exposurePatterns.some(
      ([pattern, how]) =>
        RANK.indexOf(how) < RANK.indexOf(setting) && actions.some(({ id }) => names(pattern, id)),
    );
    if (isOutranked) this.expose(`${tool}.*`, setting, []);
    actions.forEach((action) => this.set(action, before.get(action) ?? setting));
  }

  /**
   * @param {string} pattern
   * @returns {void}
   */
  grant(pattern) {
    this.grants.add(pattern);
    this.#findPatterns();
  }

  /**
   * @param {string} pattern
   * @param {Exposure} how
   * @param {Action[]} actions of these, each that the pattern matches loses its own entry, unless that hides it
   * @returns {void}
   */
  expose(pattern, how, actions) {
    actions
      .filter(({ id }) => names(pattern, id) && this.exposure.get(id) !== "hidden")
      .forEach(({ id }) => this.exposure.delete(id));
    this.exposure.set(pattern, how);
    this.#findPatterns();
  }

  /**
   * @param {string} entry
   * @param {"grant" | "exposure" | "everywhere"} where
   * @returns {void}
   */
  drop(entry, where) {
    if (where !== "exposure") this.grants.delete(entry);
    if (where !== "grant") this.exposure.delete(entry);
    if (where === "everywhere") {
      this.setRule(
        "confirm",
        this.rules.confirm?.filter((other) => other !== entry),
      );
      this.setRule(
        "pin",
        Object.fromEntries(Object.entries(this.rules.pin ?? {}).filter(([other]) => other !== entry)),
      );
    }
    this.#findPatterns();
  }

  /**
   * @template {keyof Rules} Key
   * @param {Key} key
   * @param {Rules[Key]} value
   * @returns {void}
   */
  setRule(key, value) {
    const isDefault = ["null", "false", '""', "[]", "{}"].includes(stringify(value));
    this.rules = { ...this.rules, [key]: isDefault ? undefined : value };
  }

  /**
   * @param {Loadout} [other]
   * @returns {boolean} whether the draft differs from `other`, which by default is the stored loadout
   */
  isChanged(other = this.stored) {
    const { grants, exposure, rules } = new Draft(other);
    const keys = /** @type {(keyof Rules)[]} */ (Object.keys({ ...rules, ...this.rules }));
    return (
      this.grants.size !== grants.size ||
      this.exposure.size !== exposure.size ||
      [...this.grants].some((entry) => !grants.has(entry)) ||
      [...this.exposure].some(([entry, how]) => exposure.get(entry) !== how) ||
      keys.some((key) => stringify(this.rules[key]) !== stringify(rules[key]))
    );
  }

  /** @returns {Loadout} */
  loadout() {
    const exposure = this.exposure.size ? Object.fromEntries(this.exposure) : undefined;
    return { description: undefined, toolIds: [...this.grants], exposure, ...this.rules };
  }
}
