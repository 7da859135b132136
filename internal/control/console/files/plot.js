// A series against the band that its model expected.

import { h, svg } from "./dom.js";

/** @import { Band, Point } from "../routes" */

const [width, height, left, right, top, bottom] = [1000, 320, 64, 984, 16, 290];

/**
 * About five round numbers from low to high.
 * @param {number} low
 * @param {number} high
 */
function ticks(low, high) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = unit * ([1, 2, 5].find((times) => (high - low) / (unit * times) <= 7) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/**
 * Events are spaced evenly, in the order in which the model took them: their times may repeat or go back.
 * @param {Band} band
 * @param {string} name
 */
export function plot({ points: given, threshold }, name) {
  const points = given ?? [];
  const values = points.flatMap((p) => [p.seen, p.low ?? p.seen, p.high ?? p.seen]);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const pad = Math.max(most - least, Math.abs(most) * 1e-6, 1e-9) * 0.06;
  const [low, high] = [least - pad, most + pad];
  /** @param {number} i */
  const x = (i) => left + ((right - left) * i) / Math.max(1, points.length - 1);
  /** @param {number} value */
  const y = (value) => bottom - ((bottom - top) * (value - low)) / (high - low);
  /** @param {(p: Point) => number | undefined} pick */
  const line = (pick) => points.flatMap((p, i) => {
    const value = pick(p);
    return value === undefined ? [] : [`${x(i).toFixed(1)},${y(value).toFixed(1)}`];
  });
  const alerts = points.flatMap((p, i) => (p.anomaly_score > threshold
    ? [svg("circle", { class: "alert", cx: x(i), cy: y(p.seen), r: 5 }, svg("title", {}, `${p.ts}: ${p.seen}, expected ${p.expected?.toPrecision(5) ?? "nothing yet"}`))]
    : []));
  const times = [...new Set([0, 1, 2, 3, 4].map((n) => Math.round((n * (points.length - 1)) / 4)))].map((i, n, all) =>
    svg("text", { class: "quiet", x: x(i), y: height - 10, "text-anchor": n === 0 ? "start" : n === all.length - 1 ? "end" : "middle" }, points[i].ts.replace("T", " ").slice(0, 19)));
  const grid = ticks(low, high).flatMap((value) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
    svg("text", { class: "quiet", x: left - 8, y: y(value) + 4, "text-anchor": "end" }, Number(value.toPrecision(7))),
  ]);
  return h("div", { class: "panel" },
    svg("svg", { class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${points.length} events of ${name}, of which ${alerts.length} are anomalies` },
      ...grid, ...times,
      svg("polygon", { class: "band", points: [...line((p) => p.high), ...line((p) => p.low).reverse()].join(" ") }),
      svg("polyline", { class: "expected", points: line((p) => p.expected).join(" ") }),
      svg("polyline", { class: "seen", points: line((p) => p.seen).join(" ") }),
      ...alerts));
}
