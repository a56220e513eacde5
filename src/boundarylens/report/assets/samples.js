// Showing samples: one as a card or a tooltip, many as a gallery.

import { currentModel, currentPosition } from "report/current.js";
import { report } from "report/data.js";
import { button, byId, element, short, whole } from "report/dom.js";
import { saveCsv } from "report/download.js";

const PICTURE = 64;
const MOST_SHOWN = 120;

/** @param {number} entry */
function picture(entry) {
  const { columns, pictures } = report.catalog;
  if (entry >= pictures) return "";
  const node = element("div", { className: "picture", role: "img", ariaLabel: "The sample" });
  node.style.backgroundSize = `${columns * PICTURE}px`;
  node.style.backgroundPosition = `${-(entry % columns) * PICTURE}px ${-Math.floor(entry / columns) * PICTURE}px`;
  return node;
}

/** @param {Sample} sample */
export function sampleCard(sample) {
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
    element("p", { className: "excerpt" }, report.catalog.texts[sample.entry] ?? ""),
  );
  return element("div", { className: "sample" }, picture(sample.entry), text);
}

/**
 * @param {Node | string | null} content null hides it
 * @param {number} x
 * @param {number} y
 */
export function tooltip(content, x = 0, y = 0) {
  const node = byId("tooltip");
  node.hidden = content === null;
  node.replaceChildren(content ?? "");
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth: wide, offsetHeight: high } = node;
  node.style.left = `${Math.max(4, Math.min(x + 14, clientWidth - wide - 4))}px`;
  node.style.top = `${Math.max(4, y + 14 + high > clientHeight ? y - high - 14 : y + 14)}px`;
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
    input: report.catalog.pictures ? "" : report.catalog.texts[sample.entry],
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
  const cut = samples.length > MOST_SHOWN ? `; the hardest ${MOST_SHOWN} are shown` : "";
  const count = element("strong", {}, `${whole(samples.length)} samples${cut}`);
  target.replaceChildren(
    element(
      "div",
      { className: "controls" },
      count,
      button("Download CSV", () => saveCsv(records(samples, scope), file)),
      ...controls,
    ),
    element(
      "div",
      { className: "gallery", tabIndex: 0, role: "group", ariaLabel: "Samples" },
      ...samples.slice(0, MOST_SHOWN).map(sampleCard),
    ),
  );
}
