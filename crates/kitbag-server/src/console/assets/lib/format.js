// Numbers, times and untrusted text, as people read them.

/**
 * @param {number} value
 * @returns {string}
 */
export function number(value) {
  return value.toLocaleString("en");
}

/**
 * @param {number} amount
 * @param {string} noun
 * @returns {string}
 */
export function count(amount, noun) {
  return `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/**
 * @param {number} ms
 * @returns {string}
 */
export function duration(ms) {
  const [amount, unit] = ms < 1000 ? [ms, "ms"] : [ms / 1000, "s"];
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${unit}`;
}

const dayAndTime = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

/**
 * @param {string | number} time
 * @returns {string} in the browser's time zone
 */
export function moment(time) {
  return dayAndTime.format(new Date(time));
}

/**
 * Escapes, as JSON does, the characters that are invisible or that change the direction of the text.
 * @param {string} text
 * @returns {string}
 */
export function visible(text) {
  return text.replace(/(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu, (character) =>
    character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
}
