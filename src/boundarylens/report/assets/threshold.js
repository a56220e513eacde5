// The threshold's slider, what it would find and miss, and the suggestion for the reader's goal.

import { classColor, themeColor } from "report/colors.js";
import { currentModel, samplesOf } from "report/current.js";
import { report } from "report/data.js";
import { byId, element, menu, percent, whole } from "report/dom.js";
import { announce } from "report/scope.js";
import { SELECTION, state, update, watch } from "report/state.js";
import { drawCalibration, drawCurves, drawMap } from "report/threshold_charts.js";
import {
  CHECKING,
  CHOOSING,
  forCost,
  forRecall,
  nearest,
  outcome,
  saving,
  share,
} from "report/threshold_rules.js";

const GOALS = [
  { text: "for a cost ratio of", unit: "for a miss, to 1 for a wrong inclusion", usual: "1" },
  { text: "for a recall of", unit: "%", usual: "90" },
];
const COST = new Intl.NumberFormat("en", {
  maximumFractionDigits: 0,
  roundingMode: "halfEven",
  signDisplay: "negative",
});
const input = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));

function shown() {
  const model = report.thresholds?.[report.models.indexOf(currentModel())];
  if (!model) return null;
  const curve = model.curves.find(({ index }) => index === state.positive) ?? model.curves[0];
  const own = model.threshold ?? 0.5;
  const value = Number(state.threshold) || (curve.index ? own : 1 - own);
  return { model, curve, position: nearest(curve, value) };
}

/** @param {import("report/threshold_rules.js").Outcome} found */
function outcomeWords({ members, found, wrong }) {
  const [recall, precision] = [members, found + wrong].map((count) => {
    const { value, low, high } = share(found, count);
    return count
      ? `${percent(value)} (${percent(low).slice(0, -2)} to ${percent(high)})`
      : "undefined";
  });
  return `the recall is ${recall} and the precision ${precision}, with ${whole(members - found)} missed and ${whole(wrong)} wrongly included`;
}

function showThreshold() {
  const now = shown();
  [byId("threshold").hidden, byId("threshold-absent").hidden] = [!now, !!now];
  if (!now) return;
  const { model, curve, position } = now;
  const [slider, value] = [input("threshold-slider"), curve.thresholds[position]];
  const { classNames, overviews } = currentModel();
  const found = outcome(curve, position);
  byId("threshold-title").textContent =
    `Predicting ${curve.name} by its probability, on ${whole(found.members + found.others)} ${samplesOf(model.split)}`;
  const names = model.curves.map(({ index }) => classNames[index]);
  menu("threshold-class", names, model.curves.indexOf(curve), (n) =>
    update({ positive: model.curves[n].index, threshold: "" }),
  );
  slider.max = String(curve.thresholds.length - 1);
  Object.assign(slider, { valueAsNumber: position, ariaValueText: String(value) });
  byId("threshold-outcome").replaceChildren(
    element("strong", {}, `From a probability of ${Number(value.toPrecision(6))} up`),
    `, ${outcomeWords(found)}.`,
  );
  byId("threshold-map-figure").hidden = !curve.map;
  byId("threshold-map-caption").textContent =
    `The first feature map, with the other features held as they are there. The line is the boundary at this threshold, and a dot has the colour of its label${model.isBinary ? "" : ", or is grey for any other class"}. Of many samples, only some are drawn.`;
  drawCurves(curve, position);
  drawCalibration(curve);
  const rest = model.isBinary ? classColor(1 - curve.index) : themeColor("muted");
  drawMap(overviews[0], curve, position, rest);
}

/**
 * @param {ThresholdCurve} curve
 * @param {number} wanted
 * @returns {{position: number, goal: string, doubt?: string, verdict?: string} | null}
 */
function suggested(curve, wanted) {
  if (state.goal === 1) {
    if (!(wanted > 0 && wanted <= 100)) return null;
    const { position, isAssured } = forRecall(curve, wanted / 100);
    const { members } = outcome(curve, null, [CHOOSING]);
    const doubt = `That recall is not assured: no threshold finds enough of the ${whole(members)} samples of ${curve.name} that chose it. This one finds the most.`;
    const goal = `For a recall of at least ${percent(wanted / 100)}`;
    return { position, goal, doubt: isAssured ? "" : doubt };
  }
  if (!(wanted > 0 && Number.isFinite(wanted))) return null;
  const position = forCost(curve, wanted);
  const saved = saving(curve, position, wanted);
  const [value, low, high] = [saved.value, saved.low, saved.high].map((each) => COST.format(each));
  return {
    position,
    goal: `If a miss costs ${wanted} and a wrong inclusion 1`,
    verdict: `The suggestion is ${saved.low > 0 ? "" : "not "}clearly cheaper: on those samples it saves ${value} (${low} to ${high}).`,
  };
}

function showSuggestion() {
  const now = shown();
  if (!now) return;
  const [{ model, curve }, chosen] = [now, GOALS[state.goal] ?? GOALS[0]];
  const [field, text] = [input("threshold-wanted"), state.wanted || chosen.usual];
  menu(
    "threshold-goal",
    GOALS.map((each) => each.text),
    GOALS.indexOf(chosen),
    (goal) => update({ goal, wanted: "" }),
  );
  if (document.activeElement !== field) field.value = text;
  byId("threshold-unit").textContent = chosen.unit;
  const found = suggested(curve, Number(text));
  input("threshold-apply").disabled = !found;
  if (!found)
    return byId("threshold-suggestion").replaceChildren(
      `Give a number above 0${state.goal === 1 ? " and up to 100" : ""}.`,
    );
  const { position, goal, doubt, verdict } = found;
  const value = String(curve.thresholds[position]);
  const [choosing, checked] = [CHOOSING, CHECKING].map((half) => outcome(curve, position, [half]));
  const setting = curve.settings?.[position];
  const [option, flag] = model.needsLogits ? [', output="logits"', " --output logits"] : ["", ""];
  const lines = [
    doubt,
    `That was chosen on ${whole(choosing.members + choosing.others)} samples. On the other ${whole(checked.members + checked.others)}, ${outcomeWords(checked)}.`,
    `As the model is now, on those, ${outcomeWords(outcome(curve, null, [CHECKING]))}.`,
    verdict,
    setting &&
      `To use it, pass threshold=${setting}${option} to load_model, or --threshold ${setting}${flag}.`,
  ];
  const rule = `${goal}, predict ${curve.name} from a probability of ${value} up.`;
  byId("threshold-suggestion").replaceChildren(
    element("p", {}, element("strong", {}, rule)),
    ...lines.flatMap((line) => (line ? [element("p", {}, line)] : [])),
  );
  byId("threshold-apply").onclick = () => update({ threshold: value });
}

export function showThresholds() {
  if (!report.thresholds) return;
  watch(["model", "positive", "threshold"], showThreshold);
  watch(["model", "positive", "goal", "wanted"], showSuggestion);
  watch(SELECTION, () =>
    announce(byId("threshold-notice"), { split: shown()?.model.split, last: true }),
  );
  const [slider, field] = [input("threshold-slider"), input("threshold-wanted")];
  slider.oninput = () =>
    update({ threshold: String(shown()?.curve.thresholds[slider.valueAsNumber]) }, "threshold");
  field.oninput = () => update({ wanted: field.value }, "wanted");
  byId("threshold-reset").onclick = () => update({ threshold: "" });
}
