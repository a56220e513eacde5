// Puts the views on the page, with its navigation, theme and list of protocols.

import { forgetTheme, isDark } from "report/colors.js";
import { currentModel } from "report/current.js";
import { report } from "report/data.js";
import { button, byId, element, menu } from "report/dom.js";
import { addSaveButton } from "report/download.js";
import { showForecast } from "report/forecast.js";
import { showInterference } from "report/interference.js";
import { showOverview } from "report/overview.js";
import { showPairControls } from "report/pair_controls.js";
import { showPairCurves } from "report/pair_curves.js";
import { showPairMap } from "report/pair_input.js";
import { showPlanes } from "report/planes.js";
import { gallery } from "report/samples.js";
import { showScores } from "report/scores.js";
import { renderAll, state, update, watch } from "report/state.js";
import { showTimeline } from "report/timeline.js";
import { showTriple } from "report/triple.js";

function showHardSamples() {
  const { hard, splitTitles } = currentModel();
  const split = Object.hasOwn(hard, state.split) ? state.split : "train";
  byId("hard").hidden = !hard[split];
  byId("hard-split").textContent = splitTitles[split] === "all" ? "" : splitTitles[split];
  gallery(byId("hard-gallery"), hard[split] ?? [], "hard-samples.csv");
}

function showNavigation() {
  byId("model-choice").hidden = report.models.length < 2;
  const names = report.models.map((model) => model.name);
  menu("model", names, report.models.indexOf(currentModel()), (model) =>
    update({ model, frame: -1, box: "", zoom: "1,0,0" }),
  );
  const sections = [...document.querySelectorAll("section")].filter((section) => !section.hidden);
  byId("sections").replaceChildren(
    ...sections.map((section) =>
      button(section.dataset.title ?? "", () => section.scrollIntoView()),
    ),
  );
}

function showProvenance() {
  const described = (/** @type {Record<string, string>} */ facts) =>
    Object.entries(facts)
      .map(([key, fact]) => `${key}: ${fact}`)
      .join("; ");
  const entries = [
    ...Object.entries(report.provenance),
    ...report.models.map((model) => [model.name, described(model.facts)]),
    ...report.measures.flatMap(({ title, scores }) =>
      scores.map((score) => [`${title} of ${score.name}`, described(score.facts)]),
    ),
    ...(report.comparison ? [["reproducibility", report.comparison.protocol]] : []),
  ];
  byId("provenance").append(
    ...entries.flatMap(([term, fact]) => [element("dt", {}, term), element("dd", {}, fact)]),
  );
}

function repaint() {
  forgetTheme();
  renderAll();
}

showOverview();
showInterference();
showPairControls();
showTimeline();
showPairCurves();
showPairMap();
watch(["model", "split"], showHardSamples);
showTriple();
showForecast();
showPlanes();
showScores();
showProvenance();
watch(["model"], showNavigation);
for (const figure of document.querySelectorAll("figure:has(canvas)"))
  addSaveButton(figure.getElementsByTagName("canvas")[0]);

byId("theme").onclick = () => {
  document.documentElement.dataset.theme = isDark() ? "light" : "dark";
  repaint();
};
matchMedia("(prefers-color-scheme: dark)").onchange = repaint;
let width = document.body.clientWidth;
new ResizeObserver(() => {
  if (width === document.body.clientWidth) return;
  width = document.body.clientWidth;
  requestAnimationFrame(renderAll);
}).observe(document.body);
document.documentElement.dataset.ready = String(Math.round(performance.now()));
