// The live form: the part of the page that asks the models, and what a saved file keeps of it.

import { current } from "report/current.js";
import { button, byId, element } from "report/dom.js";
import { connectCards, isPicking, pick, setPicks } from "report/live_cards.js";
import { restoreChoices, showChoices } from "report/live_choose.js";
import { hooks } from "report/live_hooks.js";
import { complain, form, offer, opened, withOpened } from "report/live_link.js";
import { showList } from "report/live_list.js";
import { showLivePlane } from "report/live_plane.js";
import { showSample } from "report/live_sample.js";
import { go } from "report/places.js";
import { download } from "report/saving.js";
import { state, watch } from "report/state.js";

function listOpened() {
  const items = [...opened.values()].flatMap(({ title, patch }) =>
    title && patch ? [button(title, () => go(patch))] : [],
  );
  byId("ask-title").textContent = "What was opened in the live form";
  byId("ask-opened").append(element("ul", {}, ...items.map((each) => element("li", {}, each))));
}

const save = () =>
  withOpened().then(
    (page) => download(new Blob([page], { type: "text/html" }), "report.html"),
    (error) => complain("tray-status", "The report was not saved", error),
  );

function addToBar() {
  const picker = button("Plane through three", () => setPicks(isPicking() ? null : []));
  byId("theme").before(
    Object.assign(picker, { id: "pick", ariaPressed: "false" }),
    Object.assign(button("Save report", save), { id: "save-report" }),
  );
  watch(["model"], () => {
    picker.hidden = !offer().canAsk;
  });
}

/** On the pair map a click pins a sample, whose card has the actions. It may also be a pick. */
function pickPins() {
  let pinned = state.pin;
  watch(["pin"], () => {
    const [isNew, split] = [state.pin !== pinned && state.pin >= 0, current()?.splitName ?? ""];
    pinned = state.pin;
    const which = /** @type {Which} */ ([split, pinned]);
    if (isNew && isPicking() && offer().splits[split]?.aligned) setTimeout(() => pick(which));
  });
}

/** Call it before the other views, which then know of it. */
export async function showLive() {
  document.documentElement.dataset.form = form;
  if (form === "file") return;
  byId("top").after(/** @type {HTMLTemplateElement} */ (byId("live-parts")).content);
  const tab = element("a", { href: "#at=ask" }, form === "live" ? "Ask" : "Opened");
  document.querySelector("nav a")?.after(tab);
  if (form === "live") {
    hooks.isLive = byId("needs-live").hidden = true;
    addToBar();
    connectCards();
    pickPins();
  } else {
    listOpened();
    await restoreChoices();
  }
  showList();
  showSample();
  showLivePlane();
  showChoices();
}
