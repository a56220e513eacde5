// A square matrix with its names: the interference matrix and the reproducibility matrix.

import { Chart } from "report/chart.js";
import { themeColor } from "report/colors.js";

const LONGEST_TURNED = 96;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {string} title
 * @param {string[]} names
 * @param {(row: number, column: number) => {strength: number | null, text: string}} cellAt
 */
export function heatmap(canvas, title, names, cellAt) {
  const needed = 12 + 6.6 * Math.max(...names.map((name) => name.length));
  const room = Math.min(needed + 22, 0.55 * canvas.clientWidth);
  const isUpright = needed < (canvas.clientWidth - room) / names.length;
  // Names that fit under no column stand beside the rows alone, and numbers stand for them.
  const isNumbered = !isUpright && needed > LONGEST_TURNED;
  const below = isUpright || isNumbered ? 24 : needed;
  const chart = new Chart(canvas, title, { left: room, bottom: below, right: 2 });
  const { left, right, top, bottom } = chart.box;
  const [wide, high] = [(right - left) / names.length, (bottom - top) / names.length];
  const shade = d3.interpolateRgb(themeColor("card"), themeColor("accent"));
  const gap = wide > 12 ? 1 : 0;
  const [everyRow, everyColumn] = [10 / high, (isNumbered ? 18 : 11) / wide].map(Math.ceil);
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
      if (wide > 6.4 * text.length && high > 10)
        chart.text(text, chart.x(column + 0.5), chart.y(row + 0.5), {
          align: "center",
          color,
          size: 11,
        });
    });
    const [beside, under] = isNumbered ? [`${name}  ${row + 1}`, `${row + 1}`] : [name, name];
    const [size, isTurned] = [Math.min(11.5, everyRow * high), !isUpright && !isNumbered];
    if (row % everyRow === 0)
      chart.text(beside, left - 6, chart.y(row + 0.5), { align: "right", room: room - 8, size });
    if (row % everyColumn === 0)
      chart.text(under, chart.x(row + 0.5), bottom + (isTurned ? 6 : 12), {
        align: isTurned ? "right" : "center",
        angle: isTurned ? -Math.PI / 2 : 0,
        room: isTurned ? below - 8 : everyColumn * wide,
      });
  });
  return chart;
}
