// What surrounds the pair map: its switches and captions, the pinned sample and the selection.

import { current, hardestFirst, sampleAt, scopeOf, titleOf } from "report/current.js";
import { button, byId, choices, element, percent, whole } from "report/dom.js";
import { thirdClassPoints } from "report/pair_map.js";
import { gallery, sampleCard } from "report/samples.js";
import { announce } from "report/scope.js";
import { numbersIn, SELECTION, state, update, watch } from "report/state.js";

const VIEWS = {
  neighbors: [
    "Neighbour map",
    "The samples lie on the two main directions of their embedding, over the class predicted for their ten nearest neighbours' mean. Bends show what two directions cannot separate.",
  ],
  exact: [
    "Exact view",
    "The vertical line is the real boundary between the two classes. A sample lies on the side of the one that the model prefers, even if it predicts a third class.",
  ],
  decision: [
    "Decision space",
    "Each sample at its two class probabilities. The line is the boundary; samples near the origin were given to a third class.",
  ],
};
const ONE_PROBABILITY =
  "Each sample at its probability of the second class. The line is the boundary, and the background is the predicted class.";
const LANES =
  "One number places these samples, so each label has a lane. Height within it means nothing.";

function showControls() {
  const now = current();
  byId("pair").hidden = !now;
  if (!now) return;
  const { pair, views } = now;
  byId("pair-title").textContent = titleOf(pair.classes).replace(" / ", " and ");
  const { inLanes } = now.projection;
  const note = inLanes && now.view === "decision" ? ONE_PROBABILITY : VIEWS[now.view][1];
  byId("view-note").textContent = inLanes ? `${note} ${LANES}` : note;
  const viewNames = Object.fromEntries(views.map((view) => [view, VIEWS[view][0]]));
  choices("views", viewNames, now.view, (view) => update({ view, zoom: "1,0,0", box: "" }));
  choices("tools", { pan: "Pans", select: "Selects" }, state.tool, (tool) => update({ tool }));
  byId("map-caption").textContent = caption(now).filter(Boolean).join(" ");
  announce(byId("pair-notice"), scopeOf(now));
}

/** @param {import("report/current.js").Current} now */
function caption(now) {
  const [drawn, total] = [now.split.index.length, now.split.total];
  const { fidelity = 0, oneColor = 0 } = now.frame.neighbors ?? {};
  const third = now.view === "exact" && thirdClassPoints(now).length;
  return [
    drawn < total
      ? `${whole(drawn)} of ${whole(total)} samples are drawn: a quarter are the hardest of each class, and the rest are random, so errors look commoner than they are.`
      : `All ${whole(total)} samples are drawn.`,
    now.view === "neighbors" &&
      `The map agrees with the model at ${percent(fidelity)} of the samples, which is its fidelity; a map of one colour would agree at ${percent(oneColor)}.`,
    third && `A cross marks the ${whole(third)} that are predicted as a third class.`,
  ];
}

function showPinned() {
  const now = current();
  const point = now?.split.index.indexOf(state.pin) ?? -1;
  byId("pinned").hidden = point < 0;
  if (!now || point < 0) return;
  const unpin = button("Unpin", () => update({ pin: -1 }));
  byId("pinned").replaceChildren(
    element(
      "div",
      { className: "controls" },
      sampleCard(sampleAt(now, point), now.splitName),
      unpin,
    ),
  );
}

function showSelection() {
  const [now, box] = [current(), numbersIn(state.box, 4)];
  byId("selection").hidden = !(now && box);
  if (!now || !box) return;
  const { x, y } = now.projection;
  const inside = d3.filter(
    x.keys(),
    (i) => (x[i] - box[0]) * (x[i] - box[2]) <= 0 && (y[i] - box[1]) * (y[i] - box[3]) <= 0,
  );
  const samples = hardestFirst(now, inside).map((point) => sampleAt(now, point));
  gallery(
    byId("selection"),
    samples,
    scopeOf(now),
    "selection.csv",
    button("Clear", () => update({ box: "" })),
    element("span", { className: "note" }, "A box selects among the drawn samples."),
  );
}

export function showPairControls() {
  watch([...SELECTION, "view", "tool"], showControls);
  watch([...SELECTION, "pin"], showPinned);
  watch([...SELECTION, "view", "box"], showSelection);
  byId("reset-zoom").onclick = () => update({ zoom: "1,0,0" });
}
