// A square matrix with its names: the interference matrix and the reproducibility matrix.

import { Chart } from "report/chart.js";
import { themeColor } from "report/colors.js";

/**
 * @param {HTMLCanvasElement} canvas
 * @param {string} title
 * @param {string[]} names
 * @param {(row: number, column: number) => {strength: number | null, text: string}} cellAt
 */
export function heatmap(canvas, title, names, cellAt) {
  const room = Math.min(
    96,
    canvas.clientWidth / 4,
    12 + 7 * Math.max(...names.map((name) => name.length)),
  );
  const chart = new Chart(canvas, title, { left: room, bottom: room, right: 2 });
  const { left, right, top, bottom } = chart.box;
  const [wide, high] = [(right - left) / names.length, (bottom - top) / names.length];
  const shade = d3.interpolateRgb(themeColor("card"), themeColor("accent"));
  const gap = wide > 12 ? 1 : 0;
  const every = Math.ceil(12 / Math.min(wide, high));
  chart.scales(
    d3.scaleLinear([0, names.length], [0, 1]),
    d3.scaleLinear([names.length, 0], [0, 1]),
  );
  names.forEach((name, row) => {
    names.forEach((_, column) => {
      const { strength, text } = cellAt(row, column);
      chart.context.fillStyle =
        strength === null ? themeColor("line") : shade(0.03 + 0.97 * strength);
      chart.context.fillRect(chart.x(column), chart.y(row), wide - gap, high - gap);
      const color = themeColor((strength ?? 0) > 0.6 ? "card" : "ink");
      if (wide > 6.4 * text.length)
        chart.text(text, chart.x(column + 0.5), chart.y(row + 0.5), {
          align: "center",
          color,
          size: 11,
        });
    });
    if (row % every) return;
    chart.text(name, left - 6, chart.y(row + 0.5), { align: "right", room: room - 8 });
    const upright = wide > room;
    chart.text(name, chart.x(row + 0.5), bottom + (upright ? 12 : 6), {
      align: upright ? "center" : "right",
      angle: upright ? 0 : -Math.PI / 2,
      room: upright ? wide - 6 : room - 8,
    });
  });
  return chart;
}
