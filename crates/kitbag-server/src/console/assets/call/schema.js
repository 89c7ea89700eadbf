// Reduces a JSON Schema to what a form needs of it: one type, with its references followed.

const MOST_STEPS = 200;

/**
 * @param {Schema | boolean | undefined} schema
 * @param {Schema} root what its references point into
 * @param {{left: number}} [steps] bounds the work for schemas that refer to themselves
 * @returns {Schema}
 */
export function resolved(schema, root, steps = { left: MOST_STEPS }) {
  if (typeof schema !== "object" || !schema || (steps.left -= 1) < 0) return {};
  const { $ref, allOf, anyOf, oneOf, ...own } = schema;
  /** @type {(list: unknown) => Schema[]} */
  const each = (list) => (Array.isArray(list) ? list.map((inner) => resolved(inner, root, steps)) : []);
  // Many schemas say "optional" as a union with null, and an enum as a union of constants.
  const branches = each(anyOf ?? oneOf).filter(({ type }) => type !== "null");
  const isEnum = branches.length > 1 && branches.every((branch) => Array.isArray(branch.enum));
  const union = isEnum
    ? [{ enum: branches.flatMap((branch) => branch.enum) }]
    : branches.length === 1
      ? branches
      : [];
  const parts = [
    ...each(typeof $ref === "string" ? [pointedAt($ref, root)] : []),
    ...each(allOf),
    ...union,
    own,
  ];

  /** @type {Schema} */
  const merged = Object.assign({}, ...parts);
  merged.properties = Object.fromEntries(parts.flatMap((part) => Object.entries(part.properties ?? {})));
  merged.required = parts.flatMap((part) => (Array.isArray(part.required) ? part.required : []));
  if ("const" in merged) merged.enum = [merged.const];
  const types = [merged.type ?? []].flat().filter((type, _, all) => type !== "null" || all.length === 1);
  if (types.length === 1) merged.type = types[0];
  else if (!types.length && Object.keys(merged.properties).length) merged.type = "object";
  else merged.type = undefined;
  return merged;
}

/**
 * @param {string} reference
 * @param {Schema} root
 * @returns {unknown} nothing, unless it is a pointer into `root`
 */
function pointedAt(reference, root) {
  if (!/^#(\/|$)/.test(reference)) return undefined;
  const pointer =
    new URLSearchParams(`p=${reference.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("p") ?? "";
  const keys = pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  return keys.reduce((inner, key) => Object(inner)[key], /** @type {unknown} */ (root));
}
