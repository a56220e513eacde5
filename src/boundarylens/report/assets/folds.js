// What is unfolded. A folded question shows one picture and one sentence.

import { button } from "report/dom.js";
import { noted, renderAll, SELECTION, state, watch } from "report/state.js";

/** In order of preference. A view marks its picture only if that is not the first. */
const LEADS = ["[data-lead]", "figure", ".card:has(> .gallery)", ".card"];

const questions = [...document.querySelectorAll(".question")];
/** The folds within them that came with the page, by their names in a link. */
const inner = d3.group(
  document.querySelectorAll(/** @type {"details"} */ ("details:not(.excerpt *)")),
  (fold) => fold.id || fold.dataset.key || placeOf(fold),
);

/** @param {Element} fold Each model's view has its own, and the first of each go together. */
function placeOf(fold) {
  const [owner, view] = ["[id]", ".static, [id]"].map((each) => fold.closest(each));
  const folds = [...(view?.querySelectorAll("details:not(.excerpt *)") ?? [])];
  return `${owner?.id}.${folds.indexOf(fold)}`;
}

/** @type {string[]} */
let wasOpen = [];
const unfolded = () => state.open.split(",").filter(Boolean);

/**
 * @param {string} name
 * @param {boolean} isOpen
 */
function note(name, isOpen) {
  const others = unfolded().filter((each) => each !== name);
  if (isOpen !== unfolded().includes(name))
    noted({ open: [...others, ...(isOpen ? [name] : [])].join(",") });
}

/**
 * The state in which a place can be seen.
 * @param {string} id
 */
export function openTo(id) {
  const place = document.getElementById(id);
  const around = [...inner].filter(([, folds]) => folds.some((fold) => fold.contains(place)));
  const names = [place?.closest(".question")?.id, ...around.map(([name]) => name)];
  return [...new Set([...unfolded(), ...names])].filter(Boolean).join(",");
}

/** @param {Element} question */
function markLead(question) {
  for (const old of question.querySelectorAll(".lead, .to-lead"))
    old.classList.remove("lead", "to-lead");
  const lead = LEADS.flatMap((each) => [...question.querySelectorAll(`.evidence ${each}`)]).find(
    (each) => !each.closest("[hidden], details, #details"),
  );
  lead?.classList.add("lead");
  for (let up = lead?.parentElement; up && up !== question; up = up.parentElement)
    up.classList.add("to-lead");
}

/** @param {Element} question Its sentence, its findings and its view may have the same notice. */
function dropRepeatedNotices(question) {
  const seen = new Set();
  for (const notice of question.querySelectorAll(".scoped > * > .notice")) {
    if (notice.closest("[hidden]")) continue;
    notice.classList.toggle("is-repeated", seen.has(notice.textContent));
    seen.add(notice.textContent);
  }
}

function fold() {
  const open = unfolded();
  for (const question of questions) {
    const [isOpen, toggle] = [open.includes(question.id), question.querySelector(".unfold")];
    question.classList.toggle("is-folded", !isOpen);
    const what = question.id === "details" ? "details" : "evidence";
    const textContent = `${isOpen ? "Hide" : "Show"} the ${what}`;
    Object.assign(toggle ?? {}, { textContent, ariaExpanded: String(isOpen) });
  }
  // The others are left alone, since one may just have been opened and not have said so yet.
  for (const name of d3.difference(d3.union(open, wasOpen), d3.intersection(open, wasOpen)))
    for (const each of inner.get(name) ?? []) each.open = open.includes(name);
  wasOpen = open;
}

/** Call it once the views have been put on the page. */
export function showFolds() {
  for (const question of questions) {
    const toggle = button("", () => note(question.id, !unfolded().includes(question.id)));
    toggle.setAttribute("aria-controls", question.id);
    question.querySelector(".gist")?.append(Object.assign(toggle, { className: "unfold" }));
    question.addEventListener("click", ({ target }) => {
      const isPicture = target instanceof HTMLImageElement && target.closest(".is-folded .lead");
      if (isPicture) note(question.id, true);
    });
  }
  for (const [name, folds] of inner)
    for (const each of folds) {
      each.ontoggle = () => note(name, each.open);
    }
  let drawn = "";
  watch([...SELECTION, "open"], () => {
    questions.forEach(markLead);
    questions.forEach(dropRepeatedNotices);
    fold();
    // A canvas is drawn for its size, which changes as its question folds.
    const sizes = [...document.querySelectorAll("figure > canvas")].map((each) => each.clientWidth);
    if (drawn === sizes.join()) return;
    drawn = sizes.join();
    renderAll();
  });
}
