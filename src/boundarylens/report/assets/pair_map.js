// Drawing the pair's samples over its map.

import { Chart } from "report/chart.js";
import { classColor, pixel, themeColor } from "report/colors.js";
import { samplesOf, titleOf } from "report/current.js";
import { canvasById, percent } from "report/dom.js";
import { numbersIn, state } from "report/state.js";

/** @typedef {import("report/current.js").Current} Current */

const FEW_POINTS = 3000;
const layer = new OffscreenCanvas(1, 1);

/**
 * One range for every checkpoint and both splits, so that the axes hold still.
 * @param {Current} now
 * @param {"x" | "y"} axis
 * @returns {Span}
 */
function steadyRange({ pair, view, firstTrained }, axis) {
  if (view === "decision") return [-0.04, 1.04];
  const frames = Object.values(pair.splits).flatMap((split) => split.frames.slice(firstTrained));
  return /** @type {Span} */ (
    d3.extent(frames.flatMap((frame) => frame[view]?.grid?.[axis] ?? []))
  );
}

export const currentZoom = () => {
  const zoom = numbersIn(state.zoom, 3);
  return zoom && zoom[0] > 0 ? zoom : [1, 0, 0];
};

/** @param {Current} now */
function zoomedScales(now) {
  const [scale, right, down] = currentZoom();
  const [x, y] = [
    d3.interpolateNumber(...steadyRange(now, "x")),
    d3.interpolateNumber(...steadyRange(now, "y")),
  ];
  return [
    d3.scaleLinear([x(-right / scale), x((1 - right) / scale)], [0, 1]),
    d3.scaleLinear([y(1 - (1 - down) / scale), y(1 + down / scale)], [0, 1]),
  ];
}

/** @param {Current} now */
function axisNames({ model, pair, view, projection }) {
  const [first, second] = pair.classes.map((index) => model.classNames[index]);
  if (view === "decision") return [`P(${projection.inLanes ? second : first})`, `P(${second})`];
  if (view === "exact")
    return [`distance to the boundary, toward ${second}`, "leading remaining component"];
  return ["first component", "second component"];
}

/**
 * @param {Chart} chart
 * @param {Current} now
 * @param {string[]} colors
 */
function drawRegions(chart, { view, projection: { grid, cells, inLanes }, split, pair }, colors) {
  if (grid && cells) {
    // Over a timeline each map has its own extent, whose edges would flicker if they showed.
    const far = split.frames.length > 1 ? 0 : 0.3;
    const shades = d3.range(256).map((code) => {
      const step = code & 127;
      return pixel(
        colors[step >> 6],
        (0.06 + (0.36 * Math.abs(step - 63.5)) / 64) * (code & 128 ? 1 : far),
      );
    });
    chart.cells(grid, (cell) => shades[cells[cell]], true);
  }
  if (view === "exact")
    chart.line(
      chart.y.domain().map((y) => [0, y]),
      themeColor("ink"),
      1,
    );
  if (view !== "decision") return;
  if (!inLanes) return chart.line([[0, 0], pair.boundary], themeColor("muted"), 1);
  const [boundary, y] = [pair.boundary[1], [-1, 2]];
  for (const [side, x] of [
    [-1, boundary],
    [boundary, 2],
  ].entries())
    chart.raster({ x, y }, [1, 1], () => pixel(colors[side], 0.18), false);
  chart.line(d3.zip([boundary, boundary], y), themeColor("ink"), 1);
}

/**
 * Few points are drawn as shapes. Many are stamped into pixels, which is ten times as fast.
 * @param {Chart} chart
 * @param {Current} now
 * @param {string[]} colors
 */
function drawPoints(chart, { projection: { x, y }, split: { second } }, colors) {
  const context = chart.context;
  const [x0, y0] = [chart.x(0), chart.y(0)];
  const [dx, dy] = [chart.x(1) - x0, chart.y(1) - y0];
  const size = Math.min(4, Math.max(0.9, 100 * Math.sqrt(currentZoom()[0] / x.length)));
  if (x.length <= FEW_POINTS) {
    context.globalAlpha = 0.85;
    for (let i = 0; i < x.length; i++) {
      const [left, top] = [x0 + dx * x[i], y0 + dy * y[i]];
      context.fillStyle = colors[second[i]];
      context.beginPath();
      if (second[i])
        for (const [a, b] of [
          [0, -1.3],
          [1.2, 0.9],
          [-1.2, 0.9],
        ])
          context.lineTo(left + a * size, top + b * size);
      else context.arc(left, top, size, 0, 2 * Math.PI);
      context.fill();
    }
    context.globalAlpha = 1;
    return;
  }
  const { width, height } = chart.canvas;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const [side, inks] = [
    Math.round(1.7 * size * devicePixelRatio),
    colors.map((color) => pixel(color, 1)),
  ];
  for (let i = 0; i < x.length; i++) {
    const left = Math.round((x0 + dx * x[i]) * devicePixelRatio - side / 2);
    const top = Math.round((y0 + dy * y[i]) * devicePixelRatio - side / 2);
    if (left < 0 || top < 0 || left + side > width || top + side > height) continue;
    for (let row = top; row < top + side; row++) {
      for (let column = left; column < left + side; column++)
        pixels[row * width + column] = inks[second[i]];
    }
  }
  if (layer.width !== width || layer.height !== height) Object.assign(layer, { width, height });
  layer.getContext("2d")?.putImageData(image, 0, 0);
  context.drawImage(layer, 0, 0, chart.width, chart.height);
}

/**
 * The points that the model gives to neither class of the pair.
 * @param {Current} now
 */
export const thirdClassPoints = ({ pair, frame: { prediction } }) =>
  d3.filter(prediction.keys(), (point) => !pair.classes.includes(prediction[point]));

/**
 * @param {Chart} chart
 * @param {Current} now
 */
function crossOutThirdClass(chart, now) {
  const [{ x, y }, context] = [now.projection, chart.context];
  const arm = x.length > FEW_POINTS ? 2 : 3;
  context.beginPath();
  for (const point of thirdClassPoints(now))
    for (const side of [-arm, arm]) {
      context.moveTo(chart.x(x[point]) - arm, chart.y(y[point]) - side);
      context.lineTo(chart.x(x[point]) + arm, chart.y(y[point]) + side);
    }
  Object.assign(context, { strokeStyle: themeColor("ink"), lineWidth: 0.9 });
  context.stroke();
}

/**
 * The pinned sample with its path so far, the sample in focus, and the selected box.
 * @param {Chart} chart
 * @param {Current} now
 * @param {number} focused
 */
function drawMarks(chart, { split, view, position, projection, firstTrained }, focused) {
  const ink = themeColor("ink");
  const pinned = split.index.indexOf(state.pin);
  if (pinned >= 0) {
    const path = split.frames
      .slice(firstTrained, position + 1)
      .map((frame) => /** @type {Projection} */ (frame[view]));
    chart.line(
      path.map(({ x, y }) => [x[pinned], y[pinned]]),
      ink,
      1.2,
    );
  }
  for (const point of [pinned, focused].filter((each) => each >= 0)) {
    chart.dot(projection.x[point], projection.y[point], 7, { stroke: ink });
  }
  const box = numbersIn(state.box, 4);
  if (box) chart.outline(box, themeColor("accent"));
}

/**
 * @param {Current} now
 * @param {number} focused
 */
export function drawPair(now, focused) {
  const { model, pair, frame, position, checkpoints, splitName } = now;
  const fidelity =
    now.projection.fidelity === undefined
      ? []
      : [
          `fidelity ${percent(now.projection.fidelity)} (one colour ${percent(now.projection.oneColor ?? 0)})`,
        ];
  const title = [
    ...fidelity,
    samplesOf(splitName),
    checkpoints[position]?.label ?? titleOf(pair.classes),
  ];
  const chart = new Chart(canvasById("map"), title.join(" · "), { top: 42 });
  const colors = pair.classes.map(classColor);
  const [x, y] = zoomedScales(now);
  const [across, up] = axisNames(now);
  chart.legend(
    pair.classes.map((index, side) => [
      `${percent(frame.recall[side])} right: ${model.classNames[index]}`,
      colors[side],
    ]),
  );
  const { inLanes } = now.projection;
  chart.scales(x, y).axes(across, inLanes ? "" : up, { bands: [null, inLanes ? [] : null] });
  for (const [side, index] of inLanes ? pair.classes.entries() : []) {
    const style = { angle: -Math.PI / 2, room: (chart.box.bottom - chart.box.top) / 2 - 8 };
    const name = `labelled ${model.classNames[index]}`;
    chart.text(name, chart.box.left - 12, y(0.25 + side / 2), { ...style, align: "center" });
  }
  chart.clipped(() => {
    drawRegions(chart, now, colors);
    drawPoints(chart, now, colors);
    if (now.view === "exact") crossOutThirdClass(chart, now);
    drawMarks(chart, now, focused);
  });
  return chart;
}
