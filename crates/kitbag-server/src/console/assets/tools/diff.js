// The difference between two lists of lines.

/** Past this many pairs of lines, the part that differs is shown as replaced whole. */
const MOST_PAIRS = 4_000_000;

/** @typedef {[sign: " " | "-" | "+", line: string]} Line */

/**
 * @param {string[]} before
 * @param {string[]} after
 * @returns {Line[]} every line of both, by their longest common subsequence
 */
export function diff(before, after) {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head += 1;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail += 1;
  const [old, now] = [before, after].map((lines) => lines.slice(head, lines.length - tail));
  const middle =
    old.length * now.length > MOST_PAIRS ? [...signed("-", old), ...signed("+", now)] : aligned(old, now);
  return [
    ...signed(" ", before.slice(0, head)),
    ...middle,
    ...signed(" ", before.slice(before.length - tail)),
  ];
}

/**
 * @param {Line[0]} sign
 * @param {string[]} lines
 * @returns {Line[]}
 */
function signed(sign, lines) {
  return lines.map((line) => [sign, line]);
}

/**
 * @param {string[]} old
 * @param {string[]} now
 * @returns {Line[]}
 */
function aligned(old, now) {
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i -= 1) {
    for (let j = now.length - 1; j >= 0; j -= 1) {
      common[i][j] =
        old[i] === now[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {Line[]} */
  const lines = [];
  let [i, j] = [0, 0];
  while (i < old.length && j < now.length) {
    if (old[i] === now[j]) {
      lines.push([" ", old[i++]]);
      j += 1;
    } else {
      lines.push(common[i + 1][j] >= common[i][j + 1] ? ["-", old[i++]] : ["+", now[j++]]);
    }
  }
  return [...lines, ...signed("-", old.slice(i)), ...signed("+", now.slice(j))];
}
