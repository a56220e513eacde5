// Showing samples: one as a card or a tooltip, many as a gallery.

import { currentModel, currentPosition } from "report/current.js";
import { report } from "report/data.js";
import { button, byId, element, short, whole } from "report/dom.js";
import { saveCsv } from "report/download.js";
import { hooks } from "report/live_hooks.js";
import { SELECTION, watch } from "report/state.js";

const PICTURE = 64;
const AT_ONCE = 120;
let shownAt = 0;

/** @param {number} entry */
function picture(entry) {
  const { columns, pictures } = report.catalog;
  if (entry >= pictures) return "";
  const node = element("div", { className: "picture", role: "img", ariaLabel: "The sample" });
  node.style.backgroundSize = `${columns * PICTURE}px`;
  node.style.backgroundPosition = `${-(entry % columns) * PICTURE}px ${-Math.floor(entry / columns) * PICTURE}px`;
  return node;
}

/** @param {number} entry */
function excerpt(entry) {
  const [more, rest] = report.catalog.rests[entry] ?? [];
  const folded = more
    ? element("details", {}, element("summary", {}, more), rest.replace(/^[, ]+/, ""))
    : "";
  return element("div", { className: "excerpt" }, report.catalog.texts[entry] ?? "", folded);
}

/**
 * @param {Sample} sample
 * @param {string} split
 * @param {boolean} inPairs whether it is among the samples of the pair views
 */
export function sampleCard(sample, split, inPairs = true) {
  const lines = [currentModel().isLabelled ? `predicted ${sample.prediction}` : "has no label"];
  if (sample.distance !== null) lines.push(`distance ${short(sample.distance)}`);
  else if (sample.logit_gap !== null) lines.push(`logit gap ${short(sample.logit_gap)}`);
  if (typeof sample.correct_from === "number")
    lines.push(`right from epoch ${sample.correct_from}`);
  const text = element(
    "div",
    {},
    element("p", {}, element("strong", {}, sample.label), ` #${sample.index}`),
    ...lines.map((line) => element("p", {}, line)),
    excerpt(sample.entry),
  );
  const card = element("div", { className: "sample" }, picture(sample.entry), text);
  const { pictures, texts } = report.catalog;
  const hasInput = sample.entry < (pictures || texts.length);
  hooks.card(card, [split, sample.index], { inPairs, hasInput });
  return card;
}

/**
 * @param {Node | string | null} content null hides it
 * @param {number} x
 * @param {number} y
 */
export function tooltip(content, x = 0, y = 0) {
  const node = byId("tooltip");
  node.hidden = content === null;
  shownAt = scrollY;
  node.replaceChildren(content ?? "");
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth: wide, offsetHeight: high } = node;
  node.style.left = `${Math.max(4, Math.min(x + 14, clientWidth - wide - 4))}px`;
  node.style.top = `${Math.max(4, y + 14 + high > clientHeight ? y - high - 14 : y + 14)}px`;
}

/** The tooltip goes when what it points at moves or changes, or the reader turns elsewhere. */
export function showTooltip() {
  const hide = () => tooltip(null);
  watch([...SELECTION, "open", "overview"], hide);
  addEventListener("scroll", () => scrollY !== shownAt && hide(), { passive: true });
  addEventListener("keydown", ({ key }) => key === "Escape" && hide());
  addEventListener("pointerdown", hide, { capture: true });
  addEventListener("blur", hide);
}

/** @param {number} entry */
function inputOf(entry) {
  const { pictures, texts, rests } = report.catalog;
  if (pictures || !texts.length) return "";
  return (texts[entry] ?? "(left out of the report)") + (rests[entry]?.[1] ?? "");
}

/**
 * The samples as rows of an export.
 * @param {Sample[]} samples
 * @param {Scope} scope
 */
function records(samples, { split = "train", last }) {
  const { name, splitTitles, checkpoints, sources } = currentModel();
  const epoch = checkpoints.at(last ? -1 : currentPosition())?.epoch;
  const found = new Map(sources[split].map(([index, row, file]) => [index, { row, file }]));
  return samples.map((sample) => ({
    ...{ model: name, split: splitTitles[split], epoch, row: sample.index },
    ...{ ...sample, ...found.get(sample.index) },
    input: inputOf(sample.entry),
  }));
}

/**
 * @param {HTMLElement} target
 * @param {Sample[]} samples
 * @param {Scope} scope
 * @param {string} file
 * @param {Node[]} controls
 */
export function gallery(target, samples, scope, file, ...controls) {
  const cards = element("div", {
    className: "gallery",
    tabIndex: 0,
    role: "group",
    ariaLabel: "Samples",
  });
  const more = button("", () => {
    const shown = cards.children.length;
    for (const sample of samples.slice(shown, shown + AT_ONCE))
      cards.append(sampleCard(sample, scope.split ?? "train"));
    more.hidden = cards.children.length === samples.length;
    more.textContent = `Show more than the hardest ${whole(cards.children.length)}`;
  });
  more.click();
  target.replaceChildren(
    element(
      "div",
      { className: "controls" },
      element("strong", {}, `${whole(samples.length)} samples`),
      more,
      button("Download CSV", () => saveCsv(records(samples, scope), file)),
      ...controls,
    ),
    cards,
  );
}
