// Saving a view as PNG, and samples as CSV.

import { Chart } from "report/chart.js";
import { themeColor } from "report/colors.js";
import { report } from "report/data.js";
import { element } from "report/dom.js";
import { download, saveButton } from "report/saving.js";

const [MARGIN, HEADER, LINE, LETTER, LEAST_WIDTH] = [12, 56, 18, 7, 480];

/**
 * The picture with what the page has around it: its heading, what it is of, and its legend.
 * @param {HTMLCanvasElement} canvas
 */
function titled(canvas) {
  const view = /** @type {HTMLElement} */ (canvas.closest(".view"));
  const keys = [...view.querySelectorAll(".legend li")];
  const width = Math.max(canvas.clientWidth, LEAST_WIDTH);
  const longest = d3.max(keys, (each) => each.textContent?.length) ?? 0;
  const keyWidth = Math.min(width, 30 + LETTER * longest);
  const columns = Math.floor(width / keyWidth);
  const legendTop = HEADER + canvas.clientHeight + LINE;
  const sheet = document.body.appendChild(element("canvas", {}));
  const height = legendTop + LINE * Math.ceil(keys.length / columns);
  Object.assign(sheet.style, { width: `${width + 2 * MARGIN}px`, height: `${height}px` });
  const chart = new Chart(sheet, "");
  sheet.remove();
  const heading = view.querySelector("h3")?.textContent ?? "";
  chart.text(heading, MARGIN, 20, { bold: true, size: 15, color: themeColor("ink"), room: width });
  chart.text(view.dataset.about ?? "", MARGIN, 40, { room: width });
  chart.context.drawImage(canvas, MARGIN, HEADER, canvas.clientWidth, canvas.clientHeight);
  for (const [n, entry] of keys.entries()) {
    const [x, y] = [MARGIN + keyWidth * (n % columns), legendTop + LINE * Math.floor(n / columns)];
    const swatch = entry.querySelector("span")?.style.background;
    chart.context.fillStyle = swatch ?? "transparent";
    chart.context.fillRect(x, y - 5, 10, 10);
    chart.text(entry.textContent ?? "", x + (swatch ? 14 : 0), y, { room: keyWidth - 18 });
  }
  return sheet;
}

/** @param {HTMLCanvasElement} canvas */
export function addSaveButton(canvas) {
  const save = saveButton(() =>
    titled(canvas).toBlob((blob) => blob && download(blob, `${canvas.id || "view"}.png`)),
  );
  canvas.after(save);
}

/** @param {unknown} value */
function cell(value) {
  if (typeof value !== "string") return String(value ?? "");
  // A leading apostrophe keeps a spreadsheet from running the text as a formula.
  const isFormula = /^[=+\-@\t\r]/.test(value) && !/^[-+]\d+(\.\d+)?$/.test(value);
  return `"${(isFormula ? `'${value}` : value).replaceAll('"', '""')}"`;
}

/**
 * @param {Record<string, unknown>[]} records
 * @param {string} name
 */
export function saveCsv(records, name) {
  const header = report.exportColumns;
  const rows = records.map((record) => header.map((column) => record[column]));
  const lines = [header, ...rows].map((line) => line.map(cell).join(","));
  download(new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" }), name);
}
