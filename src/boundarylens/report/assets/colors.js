// The theme's colours and the classes', for drawing on a canvas.

import { report } from "report/data.js";

const SERIES = [3, 5, 6, 0, 1, 4, 2, 7, 9, 8];
const LIGHTEST_ON_DARK = 58;

/** @type {Map<string, string>} */
const resolved = new Map();

export const forgetTheme = () => resolved.clear();

/** @param {"card" | "ink" | "muted" | "line" | "accent"} name */
export function themeColor(name) {
  if (!resolved.has(name)) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = `var(--${name})`;
    resolved.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return resolved.get(name) ?? "";
}

export const isDark = () => d3.lab(themeColor("card")).l < 50;

/** @param {number} index */
export function classColor(index) {
  const color = d3.lab(report.colors[index % report.colors.length]);
  if (isDark() && color.l < LIGHTEST_ON_DARK) color.l = (color.l + 2 * LIGHTEST_ON_DARK) / 3;
  return color.formatHex();
}

/** @param {number} position */
export const seriesColor = (position) => classColor(SERIES[position] ?? position);

/**
 * A colour faded into the card by `strength`, as one opaque pixel of an ImageData.
 * @param {string} color
 * @param {number} strength
 */
export function pixel(color, strength) {
  const { r, g, b } = d3.rgb(d3.interpolateRgb(themeColor("card"), color)(strength));
  return ((255 << 24) | (b << 16) | (g << 8) | r) >>> 0;
}
