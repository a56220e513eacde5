// Puts the views on the page, and draws them again when its theme or width changes.

import { forgetTheme, isDark } from "report/colors.js";
import { report } from "report/data.js";
import { showDetails } from "report/details.js";
import { byId } from "report/dom.js";
import { addSaveButton } from "report/download.js";
import { showFolds } from "report/folds.js";
import { showForecast } from "report/forecast.js";
import { showHardSamples } from "report/hard.js";
import { showInterference } from "report/interference.js";
import { showLive } from "report/live.js";
import { showOverview } from "report/overview.js";
import { showPairControls } from "report/pair_controls.js";
import { showPairCurves } from "report/pair_curves.js";
import { showPairMap } from "report/pair_input.js";
import { showPlaces } from "report/places.js";
import { showPlanes } from "report/planes.js";
import { showTooltip } from "report/samples.js";
import { showScoped } from "report/scope.js";
import { showScores } from "report/scores.js";
import { showSelectors } from "report/selectors.js";
import { renderAll } from "report/state.js";
import { showThresholds } from "report/threshold.js";
import { showTimeline } from "report/timeline.js";
import { showTriple } from "report/triple.js";
import { showVerdicts } from "report/verdicts.js";

function repaint() {
  forgetTheme();
  renderAll();
}

await showLive();
showSelectors();
showScoped();
showVerdicts();
showOverview();
if (report.models[0].isLabelled) {
  showInterference();
  showPairControls();
  showTimeline();
  showPairMap();
  showHardSamples();
}
showPairCurves();
showTriple();
showForecast();
showThresholds();
showPlanes();
showScores();
showDetails();
for (const figure of document.querySelectorAll("figure:has(canvas)"))
  addSaveButton(figure.getElementsByTagName("canvas")[0]);
showFolds();
showTooltip();
showPlaces();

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
