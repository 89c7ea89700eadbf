// Calls and latency over time, as stacked bars.

import { h } from "../lib/dom.js";
import { count, duration, moment, number } from "../lib/format.js";

const MOST_BARS = 40;
const FEWEST_BARS = 20;
const STEPS_MS = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 10_800, 21_600, 43_200, 86_400].map(
  (seconds) => seconds * 1000,
);

/** @typedef {{parts: number[], about: string}} Bar its parts from the bottom up */

/**
 * @param {AuditRecord[]} records at least one
 * @returns {HTMLElement}
 */
export function charts(records) {
  const times = records.map((record) => Date.parse(record.time));
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const least = (last - first) / MOST_BARS;
  const step = STEPS_MS.find((each) => each >= least) ?? least;
  const end = Math.floor(last / step) + 1;
  const start = Math.min(Math.floor(first / step), end - FEWEST_BARS);
  /** @type {AuditRecord[][]} */
  const buckets = Array.from({ length: end - start }, () => []);
  records.forEach((record, at) => buckets[Math.floor(times[at] / step) - start].push(record));
  const span = [moment(start * step), moment(end * step)];

  const calls = buckets.map((bucket, at) => {
    const parts = outcomes(bucket);
    return {
      parts,
      about: `${moment((start + at) * step)}: ${parts[0]} ok, ${parts[1]} refused or cancelled, ${parts[2]} failed`,
    };
  });
  const latencies = buckets.map((bucket, at) => {
    const [median, slow] = percentiles(bucket);
    return {
      parts: [median, slow - median],
      about: `${moment((start + at) * step)}: median ${duration(median)}, p95 ${duration(slow)}`,
    };
  });
  const [[ok, refused, failed], [median, slow]] = [outcomes(records), percentiles(records)];
  return h(
    "div",
    { class: "charts" },
    chart(count(records.length, "call"), calls, span, number, [
      ["good", `${number(ok)} ok`],
      ["warn", `${number(refused)} refused or cancelled`],
      ["bad", `${number(failed)} failed`],
    ]),
    chart("Latency", latencies, span, duration, [
      ["info", `median ${duration(median)}`],
      ["faint", `p95 ${duration(slow)}`],
    ]),
  );
}

/**
 * @param {AuditRecord[]} records
 * @returns {number[]} how many went well, were stopped, and failed
 */
function outcomes(records) {
  const ok = records.filter(({ outcome }) => outcome === "ok").length;
  const stopped = records.filter(({ outcome }) => outcome === "refused" || outcome === "cancelled").length;
  return [ok, stopped, records.length - ok - stopped];
}

/**
 * @param {AuditRecord[]} records
 * @returns {number[]} the median and the 95th percentile, of the calls that ran
 */
function percentiles(records) {
  const ran = records.filter(({ outcome, replayed }) => outcome !== "refused" && !replayed);
  const sorted = Float64Array.from(ran, ({ durationMs }) => Number(durationMs)).sort();
  return [0.5, 0.95].map((share) => sorted[Math.ceil(share * sorted.length) - 1] ?? 0);
}

/**
 * @param {string} title
 * @param {Bar[]} bars
 * @param {string[]} span when it starts and ends
 * @param {(value: number) => string} written
 * @param {[style: string, label: string][]} series one for each part of a bar
 * @returns {HTMLElement}
 */
function chart(title, bars, span, written, series) {
  const highest = Math.max(1, ...bars.map(({ parts }) => parts.reduce((sum, part) => sum + part)));
  const unit = 10 ** Math.floor(Math.log10(highest));
  const top = Math.ceil(highest / unit) * unit;
  const columns = bars.map(({ parts, about }) => {
    const pieces = parts.map((part, at) => {
      const piece = h("i", { class: series[at][0] });
      piece.style.height = `${(100 * part) / top}%`;
      return part > 0 && piece;
    });
    return h("div", { title: about }, pieces);
  });
  const legend = series.map(([style, label]) => h("span", { class: "key" }, h("i", { class: style }), label));
  return h(
    "figure",
    { class: "card padded chart" },
    h("figcaption", { class: "controls" }, h("h2", { class: "grow" }, title), h("div", {}, legend)),
    h("p", { class: "axis" }, written(top)),
    h(
      "div",
      { class: "bars", role: "img", "aria-label": `${title}, from ${span[0]} to ${span[1]}` },
      columns,
    ),
    h(
      "p",
      { class: "axis" },
      span.map((label) => h("span", {}, label)),
    ),
  );
}
