// What a reader can do with any sample: have it explained, put a plane through it, mark its label.

import { classColor } from "report/colors.js";
import { samplesOf } from "report/current.js";
import { button, byId, element, percent, whole } from "report/dom.js";
import { hooks } from "report/live_hooks.js";
import { ask, complain, form, modelNumber, offer, offers } from "report/live_link.js";
import { go } from "report/places.js";
import { tooltip } from "report/samples.js";

/**
 * The samples chosen for a plane so far, or null while a click explains a sample.
 * @type {Which[] | null}
 */
let picks = null;

/**
 * @param {string} text as the state has it, such as "test:17,train:3"
 * @returns {Which[]}
 */
export const samplesIn = (text) =>
  [...text.matchAll(/(train|test):(\d+)/g)].map(([, split, index]) => [split, Number(index)]);

/** @param {Which} which */
export const nameOf = ([split, index]) => `${samplesOf(split).slice(0, -1)} ${index}`;

/** @param {string} html from report/markup.py, which has escaped every text in it */
export const parsed = (html) => element("template", { innerHTML: html }).content;

/** @param {Which[] | null} chosen */
export function setPicks(chosen) {
  picks = chosen;
  byId("pick").ariaPressed = String(picks !== null);
  byId("tray-picks").hidden = picks === null;
  const left = ["three samples", "two more samples", "one more sample"][picks?.length ?? 0];
  const through = picks?.length ? ` through ${picks.map(nameOf).join(" and ")}` : "";
  byId("tray-picks").replaceChildren(
    `Click ${left}, on a map or in a list, for a plane${through}.`,
    button("Stop", () => setPicks(null)),
  );
}

export const isPicking = () => picks !== null;

/** @param {Which} which */
export function pick(which) {
  const others = (picks ?? []).filter((each) => each.join() !== which.join());
  const chosen = [...others, which];
  setPicks(chosen.length < 3 ? chosen : null);
  if (chosen.length < 3) return;
  tooltip(null);
  go({ anchors: chosen.map((each) => each.join(":")).join(), window: "0,0,1", at: "ask-plane" });
}

/** @param {Which} which */
const explain = (which) => go({ sample: which.join(":"), at: "ask-sample" });

/** @param {Which} which */
const choose = (which) => (isPicking() ? pick(which) : explain(which));

/**
 * @param {Element} card
 * @param {Which | null} which
 * @param {Node[]} more
 */
function addActions(card, which, ...more) {
  const own = which ? [button(offer().canAsk ? "Explain" : "Open", () => explain(which))] : [];
  if (which && offer().canAsk) own.push(button("Add to plane", () => pick(which)));
  card.lastElementChild?.append(element("div", { className: "actions" }, ...own, ...more));
  if (!which) return;
  card.classList.add("opens");
  card.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.matches("img, .picture")) choose(which);
  });
}

/** @param {number} count */
export function showMarked(count) {
  byId("ask-marked").textContent = `${whole(count)} in ${offers.marks}`;
}

/** @param {Card} card A button shows as pressed only once the file has the mark. */
function markButtons({ shelf, position, sample, mark }) {
  const model = modelNumber();
  const about = sample?.join() ?? `${shelf},${position}`;
  return ["right", "wrong"].map((value) => {
    const node = button(`${value === "right" ? "✓" : "✗"} label`, async () => {
      const now = node.ariaPressed === "true" ? "" : value;
      const asked = { action: "mark", request: { model, shelf, position, mark: now } };
      await ask(asked, "Marking", (/** @type {{marked: number}} */ { marked }) => {
        showMarked(marked);
        for (const each of document.querySelectorAll("button"))
          if (each.dataset.marks === about) each.ariaPressed = String(each.value === now);
      }).catch((error) => complain("tray-status", "The mark was not kept", error));
    });
    node.dataset.marks = about;
    node.title = node.ariaLabel = `The label is ${value}`;
    return Object.assign(node, { value, ariaPressed: String(mark === value) });
  });
}

/** @param {Card} card */
export function cardNode(card) {
  const node = /** @type {Element} */ (parsed(card.html).firstElementChild);
  if (form === "live")
    addActions(
      node,
      card.sample,
      ...(card.mark === null ? [] : [element("span", {}, ...markButtons(card))]),
    );
  return node;
}

/** @param {Answer} answer */
export function answerNode({ model, prediction, leading }) {
  const bars = leading.flatMap(([index, name, share]) => {
    const meter = element("span", { className: "meter" });
    Object.assign(meter.style, { width: `${100 * share}%`, background: classColor(index) });
    return [name, meter, percent(share)].map((part) => element("span", {}, part));
  });
  const said = element("p", {}, `${model}: `, element("strong", {}, prediction[1]));
  const chart = element("div", { className: "bars" }, ...bars);
  return element("div", { className: "answer-of" }, said, chart);
}

/** @type {Map<string, Promise<string>>} */
const inputs = new Map();
let fetching = Promise.resolve("");

/**
 * Gives a card the picture or text that the page lacks, one card at a time.
 * @param {HTMLElement} card
 * @param {Which} sample
 */
async function fillIn(card, sample) {
  const request = { model: modelNumber(), sample };
  const key = JSON.stringify(request);
  const fetchIt = async () => {
    let html = "";
    const keep = (/** @type {{html: string}} */ answer) => ({ html } = answer);
    if (card.isConnected) await ask({ action: "glance", request }, "A sample", keep).catch(String);
    if (!html) inputs.delete(key);
    return html;
  };
  if (!inputs.has(key)) {
    fetching = fetching.then(fetchIt);
    inputs.set(key, fetching);
  }
  const found = parsed((await inputs.get(key)) ?? "");
  card.prepend(...found.querySelectorAll("img"));
  for (const words of found.querySelectorAll(".excerpt"))
    card.querySelector(".excerpt")?.replaceWith(words);
}

/** The cards that came as HTML name their samples by the data's fingerprint and a position. */
function equipStaticCards() {
  const splits = offers.models.flatMap((each) => Object.entries(each.splits));
  for (const card of document.querySelectorAll(".sample[data-of]")) {
    const [data, position] = (card.getAttribute("data-of") ?? "").split(":");
    const [name, split] = splits.find(([, each]) => each.fingerprint === data) ?? [];
    if (name) addActions(card, [name, split?.indices?.[Number(position)] ?? Number(position)]);
  }
}

export function connectCards() {
  hooks.choose = choose;
  hooks.card = (card, which, { inPairs, hasInput }) => {
    if (inPairs && !offer().splits[which[0]]?.aligned) return;
    addActions(card, which);
    if (!hasInput) fillIn(card, which);
  };
  equipStaticCards();
}
