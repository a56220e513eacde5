// A view that the report lacks for the reader's selection shows the nearest, and says so.

import {
  current,
  currentModel,
  currentPosition,
  currentSplit,
  pairByKey,
  samplesOf,
} from "report/current.js";
import { report } from "report/data.js";
import { element } from "report/dom.js";
import { SELECTION, state, watch } from "report/state.js";

/** @param {Scope} scope */
const modelOf = ({ models }) =>
  !models || models.includes(report.models.indexOf(currentModel()))
    ? currentModel()
    : report.models[models[0]];

/** The names of the chosen pair, even if this model cannot open it. */
function chosenNames() {
  const { classNames } = currentModel();
  const named = pairByKey(state.pair)
    ? []
    : state.pair.split("-").map((c) => classNames[Number(c)]);
  const open = current()?.pair.classes.map((index) => classNames[index]) ?? [];
  return state.pair && named.length === 2 && named.every(Boolean) ? named : open;
}

/**
 * What a view shows that is not what was chosen.
 * @param {Scope} scope
 */
function departures(scope) {
  const [model, { split, pair, last }] = [modelOf(scope), scope];
  const names = pair?.map((index) => model.classNames[index]);
  const epoch = scope.epoch ?? model.checkpoints[currentPosition()]?.epoch;
  const isLast = currentPosition() >= currentModel().checkpoints.length - 1;
  const chosen = state.epoch ? Number(state.epoch) : currentModel().checkpoints.at(-1)?.epoch;
  const isNearest = !last && !scope.wholeRun && epoch !== undefined && epoch !== chosen;
  return [
    model !== currentModel() && model.name,
    names?.some((name) => !chosenNames().includes(name)) && `the pair ${names.join(" / ")}`,
    split && split !== currentSplit() && `the ${samplesOf(split, model)}`,
    last && !isLast && "the last checkpoint",
    isNearest && `epoch ${epoch}`,
  ].flatMap((each) => (each ? [each] : []));
}

/**
 * Fills or hides a notice, and notes the scope on the view for the title of a saved picture.
 * @param {HTMLElement} notice
 * @param {Scope} scope
 */
export function announce(notice, scope) {
  const shown = scope.quiet ? [] : departures(scope);
  notice.hidden = !shown.length;
  const what = new Intl.ListFormat("en").format(shown);
  notice.textContent = scope.words
    ? `The findings here are not about your selection, but about ${what}, unless they say otherwise.`
    : `This view shows ${what}, the nearest to your selection that the report has.`;
  const view = notice.closest(".view");
  if (!(view instanceof HTMLElement)) return;
  const { name, checkpoints } = modelOf(scope);
  const checkpoint =
    checkpoints.find(({ epoch }) => epoch === scope.epoch) ??
    checkpoints.at(scope.last ? -1 : currentPosition());
  const pair = scope.pair?.map((index) => modelOf(scope).classNames[index]).join(" / ");
  const parts = [name, pair, scope.split && samplesOf(scope.split), checkpoint?.label];
  view.dataset.about = parts.filter(Boolean).join(" · ");
}

/** Of each group of views that came as HTML, one is shown. */
export function showScoped() {
  for (const group of document.querySelectorAll(".scoped")) {
    const variants = [...group.children].map((node) => ({
      node: /** @type {HTMLElement} */ (node),
      scope: /** @type {Scope} */ (JSON.parse(node.getAttribute("data-scope") ?? "")),
    }));
    const notice = element("p", { className: "notice" });
    watch(SELECTION, () => {
      const best = d3.least(variants, ({ scope }) => departures(scope).length) ?? variants[0];
      for (const { node } of variants) node.hidden = node !== best.node;
      const heading = best.node.querySelector(":scope > h3");
      if (heading) heading.after(notice);
      else best.node.prepend(notice);
      announce(notice, best.scope);
    });
  }
}
