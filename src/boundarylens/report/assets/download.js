// Saving a view as PNG, and samples as CSV.

import { button, element } from "report/dom.js";

/**
 * @param {Blob} blob
 * @param {string} name
 */
function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}

/** @param {HTMLCanvasElement} canvas */
export function addSaveButton(canvas) {
  const save = button("PNG", () =>
    canvas.toBlob((blob) => blob && download(blob, `${canvas.id || "view"}.png`)),
  );
  canvas.after(Object.assign(save, { className: "save", ariaLabel: "Save this view as PNG" }));
}

/** @param {unknown} value */
function cell(value) {
  if (typeof value !== "string") return String(value ?? "");
  // A leading apostrophe keeps a spreadsheet from running the text as a formula.
  return `"${(/^[=+\-@\t\r]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

/**
 * @param {Record<string, unknown>[]} records
 * @param {string} name
 */
export function saveCsv(records, name) {
  const lines = [Object.keys(records[0] ?? {}), ...records.map(Object.values)].map((line) =>
    line.map(cell).join(","),
  );
  download(new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" }), name);
}
