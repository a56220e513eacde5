// Planes through three inputs, side by side, with the blended input under the pointer.

import { Chart, edges } from "report/chart.js";
import { classColor, pixel, themeColor } from "report/colors.js";
import { report } from "report/data.js";
import { ARROWS, byId, cellText, element, key, menu, percent, whole } from "report/dom.js";
import { announce } from "report/scope.js";
import { SELECTION, state, update, watch } from "report/state.js";

/** @type {Record<string, string>} */
const KINDS = {
  distinct: "Three classes",
  any: "Any three",
  same: "One class",
  mislabeled: "With a mislabeled sample",
  shuffled: "Shuffled pixels",
  noise: "Noise",
};
const LETTERS = "ABC";
const THUMBNAIL = 40;
const NAMED_SHARE = 0.05; // of the plane; a smaller class is named in the legend only

/** @type {Chart[]} */
let charts = [];
/** The place being inspected, as shares of the grid. */
let cursor = [0.5, 0.45];

const currentPlane = () => report.planes[state.plane] ?? report.planes[0];

/**
 * @param {Plane} plane
 * @param {number[]} weights
 */
function blendedImage({ side = 1, pixels = [] }, weights) {
  const image = new ImageData(side, side);
  for (let n = 0; n < side * side; n++) {
    for (const channel of [0, 1, 2])
      image.data[4 * n + channel] = d3.sum(weights, (w, k) => w * pixels[k][3 * n + channel]);
    image.data[4 * n + 3] = 255;
  }
  const canvas = element("canvas", {
    width: side,
    height: side,
    role: "img",
    ariaLabel: "The blend",
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

/**
 * @param {Chart} chart
 * @param {Plane} plane
 */
function drawAnchors(chart, plane) {
  const { left, right, top, bottom } = chart.box;
  plane.anchors.forEach(([u, v], n) => {
    const [x, y] = [chart.x(u), chart.y(v)];
    if (plane.pixels) {
      const corner = [
        x + (x < (left + right) / 2 ? 6 : -6 - THUMBNAIL),
        y + (y < (top + bottom) / 2 ? 6 : -6 - THUMBNAIL),
      ];
      chart.context.fillStyle = "white";
      chart.context.fillRect(corner[0] - 1, corner[1] - 1, THUMBNAIL + 2, THUMBNAIL + 2);
      chart.context.drawImage(
        blendedImage(
          plane,
          [0, 1, 2].map((k) => Number(k === n)),
        ),
        corner[0],
        corner[1],
        THUMBNAIL,
        THUMBNAIL,
      );
    }
    if (plane.texts) {
      const beside = x + (x < (left + right) / 2 ? 16 : -16);
      chart.label(LETTERS[n], chart.x.invert(beside), v, 14);
    }
    chart.dot(u, v, plane.mislabeled[n] ? 8 : 6, {
      fill: plane.anchorLabels ? classColor(plane.anchorLabels[n]) : "white",
      stroke: "black",
    });
    if (plane.mislabeled[n])
      chart.text("×", x, y, { align: "center", size: 16, bold: true, color: "white" });
  });
}

/** @type {WeakMap<Regions, number[][]>} */
const namePlaces = new WeakMap();

/**
 * Each large class, with the column and row of its cell nearest to its centre.
 * @param {Regions} regions
 * @param {number} size
 */
function placesOfNames(regions, size) {
  const at = (/** @type {number} */ cell) => [cell % size, Math.floor(cell / size)];
  const find = () =>
    d3
      .groups(regions.labels.keys(), (cell) => regions.labels[cell])
      .filter(([, cells]) => cells.length > NAMED_SHARE * size * size)
      .map(([label, cells]) => {
        const [x, y] = [0, 1].map((axis) => d3.mean(cells, (cell) => at(cell)[axis]) ?? 0);
        const nearest = d3.least(cells, (cell) => Math.hypot(at(cell)[0] - x, at(cell)[1] - y));
        return [label, ...at(nearest ?? 0)];
      });
  if (!namePlaces.has(regions)) namePlaces.set(regions, find());
  return namePlaces.get(regions) ?? [];
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Plane} plane
 * @param {Regions} regions
 * @param {number[]} at the place being inspected
 * @param {Grid} view
 */
export function drawRegions(canvas, plane, regions, at, view = plane.grid) {
  const [{ grid }, { title, labels, confidence, disputed }] = [plane, regions];
  const heading = disputed ? `Disagree on ${percent(d3.mean(disputed) ?? 0)}` : title;
  const chart = new Chart(canvas, heading, { left: 0, right: 0, bottom: 0, top: 24 });
  chart.scales(
    d3.scaleLinear(edges(view.x, view.size), [0, 1]),
    d3.scaleLinear(edges(view.y, view.size), [0, 1]),
  );
  const [shades, ink] = [new Map(), pixel(themeColor("ink"), 1)];
  const shade = (/** @type {number} */ cell) => {
    const sure = confidence?.[cell] ?? 100;
    const key = 128 * labels[cell] + sure;
    if (!shades.has(key))
      shades.set(key, pixel(classColor(labels[cell]), disputed ? 0.4 : 0.62 + 0.003 * sure));
    return disputed?.[cell] ? ink : shades.get(key);
  };
  const [across, up] = [grid.x, grid.y].map((span) => d3.scaleLinear([0, grid.size - 1], span));
  chart.clipped(() => {
    chart.cells(grid, shade, false);
    drawAnchors(chart, plane);
    for (const [label, column, row] of disputed ? [] : placesOfNames(regions, grid.size))
      chart.label(plane.classNames[label], across(column), up(row), 11.5);
    chart.dot(at[0], at[1], 4, { fill: "black", stroke: "white" });
  });
  return chart;
}

/**
 * @param {Plane} plane
 * @param {number[]} weights
 */
function weighedTexts({ texts = [], notes = [] }, weights) {
  const heading = (/** @type {number} */ n) => `${LETTERS[n]}, ${Math.round(100 * weights[n])} %: `;
  return [
    ...texts.map((text, n) => element("p", {}, element("strong", {}, heading(n)), text)),
    element("p", { className: "excerpt" }, notes.join(" ")),
  ];
}

/**
 * The blend at a place, as a picture, as weighed texts or as a row.
 * @param {Plane} plane
 * @param {number[]} place
 */
export function inputAt(plane, [u, v]) {
  const { anchors } = plane;
  const third = v / anchors[2][1];
  const second = (u - third * anchors[2][0]) / anchors[1][0];
  const weights = [1 - second - third, second, third];
  const values = (plane.columns ?? []).map((name, n) => {
    const cells = (plane.rows ?? []).map((each) => each[n]);
    const isHeld = typeof cells[0] === "string";
    return `${name} = ${isHeld ? cells[0] : cellText(d3.sum(weights, (w, k) => w * Number(cells[k])))}`;
  });
  const input = plane.pixels
    ? blendedImage(plane, weights)
    : element("p", { className: "excerpt" }, values.join(", "), ...(plane.notes ?? []));
  return plane.texts ? weighedTexts(plane, weights) : [input];
}

/** @param {Plane} plane */
const cursorOn = ({ grid }) =>
  [grid.x, grid.y].map((span, axis) => d3.interpolateNumber(...span)(cursor[axis]));

/** @param {Plane} plane */
function showBlend(plane) {
  const { grid, maps, classNames } = plane;
  const [column, row] = cursor.map((share) => Math.round(share * (grid.size - 1)));
  const verdicts = maps
    .filter((each) => !each.disputed)
    .map((each) =>
      element(
        "p",
        {},
        `${each.title}: `,
        element("strong", {}, classNames[each.labels[row * grid.size + column]]),
      ),
    );
  byId("blend").replaceChildren(...verdicts, ...inputAt(plane, cursorOn(plane)));
}

/** @param {number[]} place */
function inspect(place) {
  const plane = currentPlane();
  cursor = place.map((share) => Math.max(0, Math.min(1, share)));
  charts = [...byId("plane-maps").querySelectorAll("canvas")].map((canvas, n) =>
    drawRegions(canvas, plane, plane.maps[n], cursorOn(plane)),
  );
  showBlend(plane);
}

/**
 * @param {Regions} regions
 * @param {number} position
 */
function panel(regions, position) {
  const canvas = element("canvas", {
    id: `plane-${position}`,
    tabIndex: 0,
    role: "application",
    ariaLabel: `Decision regions of ${regions.title}`,
  });
  canvas.onpointerdown = canvas.onpointermove = ({ offsetX, offsetY }) => {
    const [{ grid }, chart] = [currentPlane(), charts[position]];
    inspect([
      d3.scaleLinear(grid.x, [0, 1])(chart.x.invert(offsetX)),
      d3.scaleLinear(grid.y, [0, 1])(chart.y.invert(offsetY)),
    ]);
  };
  canvas.onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (!arrow) return;
    event.preventDefault();
    inspect([cursor[0] + 0.04 * arrow[0], cursor[1] - 0.04 * arrow[1]]);
  };
  return element("figure", {}, canvas, element("figcaption", {}));
}

/** @param {Plane} plane */
function showLegend({ maps, anchorLabels, classNames, mislabeled }) {
  const seen = d3.sort(d3.union(...maps.map((each) => each.labels), anchorLabels ?? []));
  const items = seen.map((index) => key(classNames[index], classColor(index)));
  byId("plane-legend").replaceChildren(
    ...items,
    ...(mislabeled.includes(true) ? [element("li", {}, "× mislabeled anchor")] : []),
  );
}

export function showPlanes() {
  byId("planes").hidden = !report.planes.length;
  if (!report.planes.length) return;
  byId("plane-maps").append(...currentPlane().maps.map(panel));
  const names = report.planes.map((plane, n) => `${n + 1}. ${KINDS[plane.kind]}`);
  watch(["plane"], () => {
    const plane = currentPlane();
    menu("plane-choice", names, report.planes.indexOf(plane), (n) => update({ plane: n }));
    byId("plane-maps")
      .querySelectorAll("figcaption")
      .forEach((caption, n) => {
        const regions = plane.maps[n];
        caption.textContent = regions.disputed
          ? `${regions.title}: solid where they differ.`
          : `The model was asked at ${whole(regions.queries)} points; ${regions.audit}.`;
      });
    showLegend(plane);
    inspect(cursor);
  });
  watch([...SELECTION, "plane"], () => {
    announce(byId("planes-notice"), { last: true });
    byId("planes").dataset.about = KINDS[currentPlane().kind];
  });
}
