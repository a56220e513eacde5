// The models' verdicts on the first screen, each of which chooses its model.

import { currentModel } from "report/current.js";
import { report } from "report/data.js";
import { byId } from "report/dom.js";
import { announce } from "report/scope.js";
import { switchModel } from "report/selectors.js";
import { SELECTION, watch } from "report/state.js";

export function showVerdicts() {
  const names = [...byId("verdicts").querySelectorAll("button")];
  for (const [n, name] of names.entries()) name.onclick = () => switchModel(n);
  watch(SELECTION, () => {
    for (const [n, name] of names.entries())
      name.ariaPressed = String(report.models[n] === currentModel());
    announce(byId("verdicts-notice"), { last: true, words: true });
  });
}
