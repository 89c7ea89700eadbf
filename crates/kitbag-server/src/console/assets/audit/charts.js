// Calls and latency over time, as stacked bars.

import { h } from "../lib/dom.js";
import { count, duration, moment, number } from "../lib/format.js";
import { OUTCOMES } from "./outcomes.js";

/** @typedef {{parts: number[], about: string}} Bar its parts from the bottom up */

/**
 * @param {AuditTotals} totals of at least one record
 * @returns {HTMLElement}
 */
export function charts({ all, start, stepSeconds, intervals }) {
  /** @type {(at: number) => string} */
  const begins = (at) => moment(Date.parse(start) + at * stepSeconds * 1000);
  const [span, outcomes] = [
    [begins(0), begins(intervals.length)],
    /** @type {Outcome[]} */ (Object.keys(OUTCOMES)),
  ];
  /** @type {(totals: CallTotals) => string[]} */
  const counted = (totals) => outcomes.map((name) => `${number(totals.outcomes[name])} ${name}`);
  /** @type {(totals: CallTotals) => string[]} */
  const timed = ({ medianMs, p95Ms }) => [
    `median ${duration(Number(medianMs))}`,
    `p95 ${duration(Number(p95Ms))}`,
  ];
  const calls = intervals.map((each, at) => ({
    parts: outcomes.map((name) => each.outcomes[name]),
    about: `${begins(at)}: ${counted(each).join(", ")}`,
  }));
  const latencies = intervals.map((each, at) => ({
    parts: [Number(each.medianMs), Number(each.p95Ms) - Number(each.medianMs)],
    about: `${begins(at)}: ${timed(each).join(", ")}`,
  }));
  const total = outcomes.reduce((sum, name) => sum + all.outcomes[name], 0);
  return h(
    "div",
    { class: "charts" },
    chart(
      count(total, "event"),
      calls,
      span,
      number,
      counted(all).map((label, at) => [OUTCOMES[outcomes[at]].tone, label]),
    ),
    chart(
      "Latency",
      latencies,
      span,
      duration,
      timed(all).map((label, at) => [["info", "faint"][at], label]),
    ),
  );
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
