// Three classes in three dimensions, to be turned by hand.

import { Chart } from "report/chart.js";
import { classColor, themeColor } from "report/colors.js";
import { current, currentModel, pairKey } from "report/current.js";
import { ARROWS, byId, canvasById, whole } from "report/dom.js";
import { announce } from "report/scope.js";
import { numbersIn, SELECTION, state, update, watch } from "report/state.js";

const canvas = canvasById("triple");
const angles = () => numbersIn(state.turn, 2) ?? [0, 0];

/** @param {number[]} point Returns across, up, and depth. */
function turned([x, y, z]) {
  const [yaw, pitch] = angles();
  const depth = x * Math.sin(yaw) + z * Math.cos(yaw);
  return [
    x * Math.cos(yaw) - z * Math.sin(yaw),
    y * Math.cos(pitch) - depth * Math.sin(pitch),
    y * Math.sin(pitch) + depth * Math.cos(pitch),
  ];
}

function draw() {
  const { triples, classNames } = currentModel();
  const open = pairKey(current()?.pair.classes ?? []);
  const triple = triples.find(({ classes }) => pairKey(classes.slice(0, 2)) === open) ?? triples[0];
  byId("triple-part").hidden = !triple;
  if (!triple) return;
  const { axes, labels, classes } = triple;
  announce(byId("triple-notice"), { pair: classes.slice(0, 2), split: "train", last: true });
  const drawn =
    labels.length < triple.total
      ? " A quarter of those drawn are the nearest to another class, and the rest are random."
      : "";
  byId("triple-caption").textContent =
    `The samples lie on the three main directions of their embedding. Drag, or use the arrow keys, to rotate.${drawn}`;
  const chart = new Chart(canvas, `${whole(labels.length)} of ${whole(triple.total)} samples`, {
    left: 0,
    right: 0,
    top: 42,
    bottom: 0,
  });
  const colors = new Map(classes.map((index) => [index, classColor(index)]));
  chart.legend(classes.map((index) => [classNames[index], classColor(index)]));
  const points = Array.from(labels, (label, i) => [...turned(axes.map((axis) => axis[i])), label]);
  const reach = d3.quantile(points, 0.995, ([x, y, z]) => Math.hypot(x, y, z)) || 1;
  const aspect = chart.width / (chart.height - 42);
  const [wide, high] = [reach * Math.max(1, aspect), reach * Math.max(1, 1 / aspect)];
  chart.scales(d3.scaleLinear([-wide, wide], [0, 1]), d3.scaleLinear([-high, high], [0, 1]));
  chart.clipped(() => {
    for (const [x, y, depth, label] of d3.sort(points, (point) => point[2])) {
      chart.dot(x, y, Math.max(1, 2.3 + depth / reach), { fill: `${colors.get(label)}cc` });
    }
    for (const axis of [0, 1, 2]) {
      const [x, y] = turned([0, 1, 2].map((n) => (n === axis ? 0.85 * reach : 0)));
      chart.line(
        [
          [0, 0],
          [x, y],
        ],
        themeColor("muted"),
        1,
      );
      chart.text(`PC${axis + 1}`, chart.x(1.1 * x), chart.y(1.1 * y), {
        align: "center",
        color: themeColor("ink"),
      });
    }
  });
}

/** @param {number[]} change */
const turnBy = (change) =>
  update(
    {
      turn: angles()
        .map((angle, n) => (angle + change[n]).toFixed(2))
        .join(","),
    },
    "turn",
  );

export function showTriple() {
  watch([...SELECTION, "turn"], draw);
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) =>
    event.buttons && turnBy([-event.movementX / 100, event.movementY / 100]);
  canvas.onkeydown = (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    turnBy(ARROWS[event.key].map((direction) => 0.15 * direction));
  };
}
