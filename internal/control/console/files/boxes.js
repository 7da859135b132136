// A query's plan as boxes and arrows, from its sources on the left to its results on the right.

import { h, svg } from "./dom.js";

/** @import { Box } from "../routes" */

const [width, height, across, down, margin] = [178, 104, 214, 122, 16];
const [lineLength, maxLines] = [23, 4];

/** @param {string} text */
function wrap(text) {
  const lines = text.slice(0, 500).match(new RegExp(`\\S.{0,${lineLength - 1}}(?=\\s|$)|\\S{${lineLength}}`, "gu")) ?? [];
  return lines.slice(0, maxLines).map((line, i) => (i === maxLines - 1 && lines.length > maxLines ? `${line.slice(0, lineLength - 1)}…` : line));
}

/**
 * Puts each box one column after its furthest input, and as near the row of its first as there is room.
 * @param {Box[]} boxes
 */
function place(boxes) {
  /** @type {{column: number, row: number}[]} */
  const places = [];
  for (const { inputs = [] } of boxes) {
    const column = Math.max(-1, ...inputs.map((i) => places[i].column)) + 1;
    let row = places[inputs[0]]?.row ?? 0;
    while (places.some((taken) => taken.column === column && taken.row === row)) {
      row++;
    }
    places.push({ column, row });
  }
  return places.map(({ column, row }) => ({ x: margin + column * across, y: margin + row * down }));
}

/**
 * @param {Box[]} plan
 * @param {string} destination
 */
export function drawBoxes(plan, destination) {
  const boxes = [...plan, { kind: "Results", text: destination, inputs: [plan.length - 1] }];
  const at = place(boxes);
  const arrows = boxes.flatMap(({ inputs = [] }, i) => inputs.flatMap((input) => {
    const [x1, y1, x2, y2] = [at[input].x + width, at[input].y + height / 2, at[i].x, at[i].y + height / 2];
    const bend = x2 - (across - width);
    return [
      svg("path", { class: "arrow", d: `M${x1} ${y1}H${bend}C${bend + 20} ${y1} ${bend + 8} ${y2} ${x2 - 7} ${y2}` }),
      svg("path", { class: "head", d: `M${x2} ${y2}l-8 -4.5v9z` }),
    ];
  }));
  const drawn = boxes.map(({ kind, text = "", inputs = [] }, i) => {
    const label = `${i + 1}: ${kind} ${text}${inputs.length > 0 ? `, from ${inputs.map((input) => input + 1).join(" and ")}` : ""}`;
    return svg("g", { role: "listitem", transform: `translate(${at[i].x} ${at[i].y})` }, svg("title", {}, label),
      svg("rect", { class: inputs.length === 0 || i === plan.length ? "box end" : "box", width, height, rx: 8 }),
      svg("text", { class: "kind", x: 12, y: 24 }, kind),
      svg("svg", { width: width - 6, height }, ...wrap(text).map((line, n) => svg("text", { class: "quiet", x: 12, y: 44 + 16 * n }, line))));
  });
  const size = { width: Math.max(...at.map((p) => p.x)) + width + margin, height: Math.max(...at.map((p) => p.y)) + height + margin };
  return h("div", { class: "panel", tabindex: 0, role: "region", "aria-label": "The plan" }, svg("svg", { ...size, role: "list" }, ...arrows, ...drawn));
}
