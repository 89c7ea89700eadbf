// A loadout being edited. It resolves entries as the server does, and changes as few of them as it can.

/** @type {Exposure[]} among patterns, the later wins */
const RANK = ["direct", "search", "hidden"];

/**
 * @param {string} id of an action
 * @returns {string}
 */
export function toolOf(id) {
  return id.slice(0, id.indexOf("."));
}

/**
 * @param {string} pattern with at least one `*`, which stands for any run of characters
 * @param {string} text
 * @returns {boolean}
 */
export function fits(pattern, text) {
  const [first, ...pieces] = pattern.split("*");
  const last = pieces.pop() ?? "";
  if (!text.startsWith(first) || !text.endsWith(last)) return false;
  let at = first.length;
  for (const piece of pieces) {
    const found = text.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return at <= text.length - last.length;
}

/**
 * @param {string} entry
 * @returns {boolean}
 */
function isPattern(entry) {
  return entry.includes("*");
}

export class Draft {
  /** @param {Loadout} stored */
  constructor(stored) {
    this.stored = stored;
    this.grants = new Set(stored.toolIds);
    this.exposure = new Map(Object.entries(stored.exposure ?? {}));
    this.readOnly = stored.readOnly ?? false;
    this.grantPatterns = stored.toolIds.filter(isPattern);
    this.exposurePatterns = [...this.exposure].filter(([entry]) => isPattern(entry));
  }

  /**
   * @param {Action} action
   * @returns {string | undefined} the tool or the pattern that grants it along with others
   */
  broadGrant({ id }) {
    return this.grants.has(toolOf(id)) ? toolOf(id) : this.grantPatterns.find((pattern) => fits(pattern, id));
  }

  /**
   * @param {Action} action
   * @returns {Setting}
   */
  settingOf(action) {
    if (!this.grants.has(action.id) && !this.broadGrant(action)) return "off";
    if (this.readOnly && action.effect !== "read") return "off";
    return this.exposure.get(action.id) ?? this.#inherited(action);
  }

  /**
   * @param {Action} action
   * @returns {Exposure} what it would have without an entry of its own
   */
  #inherited({ id }) {
    const ranks = this.exposurePatterns
      .filter(([pattern]) => fits(pattern, id))
      .map(([, how]) => RANK.indexOf(how));
    return RANK[Math.max(...ranks)] ?? this.exposure.get(toolOf(id)) ?? "direct";
  }

  /**
   * @param {Action} action
   * @param {Setting} setting
   * @returns {string | undefined} why the action cannot be given that setting
   */
  obstacle(action, setting) {
    if (this.readOnly && action.effect !== "read")
      return setting === "off" ? undefined : "The loadout is read-only";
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
   * @returns {Exposure | undefined} its exposure, if it is granted whole
   */
  settingOfTool(tool) {
    return this.grants.has(tool) ? (this.exposure.get(tool) ?? "direct") : undefined;
  }

  /**
   * Grants a tool whole, or drops every grant that names it alone. What was hidden stays hidden.
   * @param {string} tool
   * @param {Setting} setting
   * @returns {void}
   */
  setTool(tool, setting) {
    /** @type {(entry: string) => boolean} */
    const isInside = (entry) => entry.startsWith(`${tool}.`);
    for (const [entry, how] of this.exposure) {
      if (isInside(entry) && !isPattern(entry) && how !== "hidden") this.exposure.delete(entry);
    }
    if (setting === "off") {
      this.revoke([tool, ...[...this.grants].filter(isInside)]);
      return;
    }
    this.grants.add(tool);
    if (setting === "direct" && this.stored.exposure?.[tool] !== setting) this.exposure.delete(tool);
    else this.exposure.set(tool, setting);
  }

  /**
   * @param {string[]} entries of `toolIds`
   * @returns {void}
   */
  revoke(entries) {
    entries.forEach((entry) => this.grants.delete(entry));
    this.grantPatterns = this.grantPatterns.filter((pattern) => this.grants.has(pattern));
  }

  /** @returns {boolean} */
  isChanged() {
    const stored = new Draft(this.stored);
    return (
      this.readOnly !== stored.readOnly ||
      this.grants.size !== stored.grants.size ||
      this.exposure.size !== stored.exposure.size ||
      [...this.grants].some((entry) => !stored.grants.has(entry)) ||
      [...this.exposure].some(([entry, how]) => stored.exposure.get(entry) !== how)
    );
  }

  /** @returns {Loadout} with every key that is not edited here as it was stored */
  loadout() {
    const exposure = this.exposure.size ? Object.fromEntries(this.exposure) : undefined;
    return { ...this.stored, toolIds: [...this.grants], exposure, readOnly: this.readOnly || undefined };
  }
}
