// Three classes in three dimensions, to be turned by hand.

import { Chart } from "report/chart.js";
import { classColor, themeColor } from "report/colors.js";
import { current, currentModel, pairKey } from "report/current.js";
import { ARROWS, byId, canvasById, menu, whole } from "report/dom.js";
import { hooks } from "report/live_hooks.js";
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

/** The triples with the chosen pair or, if there are none, with the first pair that has some. */
function onOffer() {
  const { triples } = currentModel();
  const around = (/** @type {number[]} */ pair) =>
    triples.filter(({ classes }) => pair.every((index) => classes.includes(index)));
  const chosen = current()?.pair.classes;
  const pair = chosen && around(chosen).length ? chosen : triples[0].classes.slice(0, 2);
  const isOwn = (/** @type {Triple} */ each) => pairKey(each.classes.slice(0, 2)) === pairKey(pair);
  const offered = d3.sort(around(pair), (each) => !isOwn(each));
  const thirds = offered.map(({ classes }) => classes.filter((index) => !pair.includes(index))[0]);
  return { pair, offered, thirds };
}

function draw() {
  const { triples, classNames } = currentModel();
  byId("triple-part").hidden = !triples.length;
  if (!triples.length) return;
  const { pair, offered, thirds } = onOffer();
  const position = Math.max(0, thirds.indexOf(state.third));
  const triple = offered[position];
  const { axes, labels, classes } = triple;
  const names = thirds.map((index) => classNames[index]);
  menu("third", names, position, (n) => update({ third: thirds[n] }));
  const possible = classNames.length - 2;
  byId("third-note").textContent =
    thirds.length < possible
      ? `The report has ${thirds.length} of the ${whole(possible)} third classes for this pair; ${hooks.isLive ? "choose any under Ask" : "boundarylens explore has any"}.`
      : "";
  announce(byId("triple-notice"), { pair, split: "train", last: true });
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
  const aspect = chart.width / (chart.height - chart.box.top);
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
  watch([...SELECTION, "turn", "third"], draw);
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) =>
    event.buttons && turnBy([-event.movementX / 100, event.movementY / 100]);
  canvas.onkeydown = (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    turnBy(ARROWS[event.key].map((direction) => 0.15 * direction));
  };
}
