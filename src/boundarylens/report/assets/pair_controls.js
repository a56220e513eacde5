// What surrounds the pair map: its switches and captions, the pinned sample and the selection.

import { current, hardestFirst, sampleAt, titleOf } from "report/current.js";
import { button, byId, choices, element, percent, whole } from "report/dom.js";
import { gallery, sampleCard } from "report/samples.js";
import { numbersIn, state, update, watch } from "report/state.js";

const VIEWS = {
  neighbors: [
    "Neighbour map",
    "The samples on their first two principal components, over the class that the head gives to the mean of the ten nearest. With a linear head the real boundary is flat, so bends show what two components cannot separate. Cells far from any sample fade.",
  ],
  exact: [
    "Exact view",
    "Across is each sample's signed distance to the real boundary, the vertical line, so every sample lies on the side that the model predicts.",
  ],
  decision: [
    "Decision space",
    "Each sample at its two class probabilities. The diagonal is the boundary; samples near the origin were given to a third class.",
  ],
};

function showControls() {
  const now = current();
  byId("pair").hidden = !now;
  if (!now) return;
  const { model, pair, split, views } = now;
  byId("pair-title").textContent = titleOf(pair.classes).replace(" / ", " and ");
  byId("view-note").textContent = VIEWS[now.view][1];
  const viewNames = Object.fromEntries(views.map((view) => [view, VIEWS[view][0]]));
  choices("views", viewNames, now.view, (view) => update({ view, zoom: "1,0,0", box: "" }));
  const splitNames = Object.fromEntries(
    Object.keys(pair.splits).map((name) => [name, `${model.splitTitles[name]} samples`]),
  );
  choices("splits", splitNames, now.splitName, (name) => update({ split: name, pin: -1 }));
  choices("tools", { pan: "Drag to pan", select: "Drag to select" }, state.tool, (tool) =>
    update({ tool }),
  );
  const fidelity = now.frame.neighbors?.fidelity;
  const agreement =
    fidelity === undefined
      ? ""
      : ` Fidelity: the neighbour map agrees with the model at ${percent(fidelity)} of the samples.`;
  byId("map-caption").textContent =
    `${whole(split.index.length)} of ${whole(split.total)} samples drawn.${agreement}`;
}

function showPinned() {
  const now = current();
  const point = now?.split.index.indexOf(state.pin) ?? -1;
  byId("pinned").hidden = point < 0;
  if (!now || point < 0) return;
  const unpin = button("Unpin", () => update({ pin: -1 }));
  byId("pinned").replaceChildren(
    element("div", { className: "controls" }, sampleCard(sampleAt(now, point)), unpin),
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
    "selection.csv",
    button("Clear", () => update({ box: "" })),
  );
}

export function showPairControls() {
  watch(["model", "pair", "split", "view", "tool", "frame"], showControls);
  watch(["model", "pair", "split", "frame", "pin"], showPinned);
  watch(["model", "pair", "split", "view", "frame", "box"], showSelection);
  byId("reset-zoom").onclick = () => update({ zoom: "1,0,0" });
}
