import { download, fill, h } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} name
 * @property {(row: Row) => string | number | undefined} [value] for the export too, which leaves out a column that has none
 * @property {(row: Row) => Child} [show] in place of the value
 * @property {boolean} [number]
 */

const shownRows = 1000;

// Where a semicolon separates cells, a spreadsheet takes the comma before a quote for text, and so splits within quotes too.
const formula = /(^|[;\t\r\n])(?=[\s\p{Cc}"]{0,64}[=+\-@＝＋－＠]|[\s\p{Cc}"]{65})/gu;

/**
 * A spreadsheet runs a cell that begins like a formula, even in quotes.
 * @param {string | number | undefined} value
 */
function csvCell(value = "") {
  const text = String(value);
  const isNumber = /^-\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text);
  return `"${(isNumber ? text : text.replace(formula, "$1'")).replaceAll('"', '""')}"`;
}

/**
 * A table that can be exported. Showing other rows leaves the keyboard's focus where it is.
 * @template Row
 */
export class Table {
  /**
   * @param {string} name
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows
   * @param {string} empty what to say if there are no rows
   */
  constructor(name, columns, rows, empty) {
    this.columns = columns;
    this.rows = rows;
    this.empty = empty;
    this.table = h("table", { "aria-label": name });
    this.count = h("span", { class: "quiet" });
    const save = () => download(`${name.toLowerCase().replace(/[^\w.-]+/g, "-")}.csv`, this.csv());
    this.element = h("div", {},
      h("div", { class: "panel", tabindex: 0, role: "region", "aria-label": name }, this.table),
      h("div", { class: "under" }, this.count, h("button", { class: "small", type: "button", "aria-label": `Export CSV: ${name}`, click: save }, "Export CSV")));
    this.show(rows);
  }

  /** @param {Row[]} rows */
  show(rows) {
    const { columns, table } = this;
    const stops = () => [...table.querySelectorAll("a, button")].filter((stop) => stop instanceof HTMLElement);
    const focused = stops().findIndex((stop) => stop === document.activeElement);
    /** @param {Row} row */
    const line = (row) => h("tr", {}, ...columns.map((c) => h("td", { class: c.number && "number" }, (c.show ?? c.value)?.(row))));
    this.rows = rows;
    fill(table,
      h("thead", {}, h("tr", {}, ...columns.map((c) => h("th", { scope: "col", class: c.number && "number" }, c.name)))),
      h("tbody", {}, ...rows.slice(0, shownRows).map(line), rows.length === 0 && h("tr", {}, h("td", { class: "quiet", colspan: columns.length }, this.empty))));
    fill(this.count, rows.length > shownRows && `The first ${shownRows} of `, rows.length === 1 ? "1 row" : `${rows.length} rows`);
    if (focused >= 0) {
      (stops()[focused] ?? table.parentElement)?.focus();
    }
  }

  csv() {
    const columns = this.columns.filter((c) => c.value);
    const lines = [columns.map((c) => c.name), ...this.rows.map((row) => columns.map((c) => c.value?.(row)))];
    return `\ufeff${lines.map((cells) => cells.map(csvCell).join(",")).join("\r\n")}\r\n`;
  }
}
