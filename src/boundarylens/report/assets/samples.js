// Showing samples: one as a card or a tooltip, many as a gallery.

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
  const lines = [`predicted ${sample.prediction}`];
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
  node.style.left = `${Math.max(4, Math.min(x + 14, innerWidth - node.offsetWidth - 8))}px`;
  node.style.top = `${y + 14 + node.offsetHeight > innerHeight ? y - node.offsetHeight - 14 : y + 14}px`;
}

/**
 * @param {HTMLElement} target
 * @param {Sample[]} samples
 * @param {string} file
 * @param {Node[]} controls
 */
export function gallery(target, samples, file, ...controls) {
  const records = () =>
    samples.map(({ entry, ...rest }) => ({ ...rest, input: report.catalog.texts[entry] ?? "" }));
  const cut = samples.length > MOST_SHOWN ? `; the hardest ${MOST_SHOWN} are shown` : "";
  const count = element("strong", {}, `${whole(samples.length)} samples${cut}`);
  target.replaceChildren(
    element(
      "div",
      { className: "controls" },
      count,
      button("Download CSV", () => saveCsv(records(), file)),
      ...controls,
    ),
    element(
      "div",
      { className: "gallery", tabIndex: 0 },
      ...samples.slice(0, MOST_SHOWN).map(sampleCard),
    ),
  );
}
