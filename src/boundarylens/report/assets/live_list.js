// Paging through any list of samples, searching it, and exporting it or the marks.

import { currentSplit } from "report/current.js";
import { report } from "report/data.js";
import { byId, menu, whole } from "report/dom.js";
import { cardNode, showMarked } from "report/live_cards.js";
import { ask, Channel, complain, form, modelNumber, offer, opened } from "report/live_link.js";
import { download } from "report/saving.js";
import { state, update, watch } from "report/state.js";

const FULL_HEIGHT = 480; // is kept free at first, so that the place of a link does not move
const channel = new Channel("ask-list-status", "The list");
const field = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));
let shownPage = 0;

function chosenShelf() {
  const named = (/** @type {string} */ name) => offer().shelves.find(([own]) => own === name);
  return named(state.shelf) ?? named(currentSplit()) ?? offer().shelves[0];
}

const asked = () => ({ model: modelNumber(), shelf: chosenShelf()[0], query: state.query });

/** @param {ShelfPage} found */
function showPage({ total, first, page, pages, cards, marked }) {
  shownPage = page;
  const extent = `${whole(first + 1)} to ${whole(first + cards.length)} of ${whole(total)}`;
  const title = form === "saved" ? `${chosenShelf()[1]}: ` : "";
  byId("ask-extent").textContent = total ? `${title}${extent}` : "No sample of this list matches.";
  Object.assign(field("ask-page"), { value: page + 1, max: pages });
  field("ask-previous").disabled = page === 0;
  field("ask-next").disabled = page + 1 === pages;
  byId("ask-cards").replaceChildren(...cards.map(cardNode));
  byId("ask-cards").scrollTop = 0;
  byId("ask-cards").style.minHeight = "";
  showMarked(marked);
}

function show() {
  const [{ shelves }, own, page] = [offer(), chosenShelf(), Math.max(0, state.page)];
  const texts = shelves.map(([, title, count]) => `${title} (${whole(count)})`);
  menu("ask-shelf", texts, shelves.indexOf(own), (n) => update({ shelf: shelves[n][0], page: 0 }));
  const title = `${own[1]}${state.query && ` with "${state.query}"`}, page ${page + 1}`;
  const patch = { ...asked(), page, at: "ask-list" };
  const wanted = { action: "page", request: { ...asked(), page }, title, patch };
  byId("ask-list").hidden = form === "saved" && !opened.has(Channel.keyOf(wanted));
  if (!channel.want(wanted, showPage)) return;
  field("ask-query").value = state.query;
  // Another list's cards must not stand under this one's name if it fails.
  byId("ask-extent").textContent = "";
  byId("ask-cards").style.minHeight = `${byId("ask-cards").clientHeight || FULL_HEIGHT}px`;
  byId("ask-cards").replaceChildren();
}

/**
 * @param {Opened} wanted
 * @param {string} name
 */
function exportAs(wanted, name) {
  const save = (/** @type {{csv: string}} */ { csv }) =>
    download(new Blob([csv], { type: "text/csv" }), name);
  ask(wanted, "The export", save).catch((error) => complain("tray-status", "The export", error));
}

export function showList() {
  watch(["model", "split", "shelf", "query", "page"], show);
  byId("ask-marks").hidden = !report.models[0].isLabelled;
  byId("ask-search").onsubmit = (event) => {
    event.preventDefault();
    update({ query: field("ask-query").value.trim(), page: 0 });
  };
  byId("ask-previous").onclick = () => update({ page: shownPage - 1 });
  byId("ask-next").onclick = () => update({ page: shownPage + 1 });
  byId("ask-page").onchange = () =>
    update({ page: Math.max(0, Math.round(Number(field("ask-page").value)) - 1) });
  byId("ask-export").onclick = () =>
    exportAs({ action: "export", request: asked() }, `${chosenShelf()[0]}.csv`);
  byId("ask-export-marks").onclick = () => exportAs({ action: "marks", request: {} }, "marks.csv");
}
