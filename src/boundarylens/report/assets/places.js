// Moving about the page: its links, and keeping the part in view in the URL.

import { openTo } from "report/folds.js";
import { noted, state, stateIn, update, watch } from "report/state.js";

/** How much of the window's top the bar covers. On a phone only its menus stay there. */
function covered() {
  const parts = [...document.querySelectorAll(".bar, #selectors")];
  const stuck = parts.find((part) => getComputedStyle(part).position === "sticky");
  return (stuck?.getBoundingClientRect().height ?? 0) + 8;
}

function reveal() {
  const place = document.getElementById(state.at);
  if (!place?.matches("section, .view")) return null;
  // A question is also in view while it is folded, but its parts are not.
  const isSaid = new URLSearchParams(location.hash.slice(1)).has("open");
  if (place.matches(".view") || !isSaid) noted({ open: openTo(place.id) });
  if (state.at === "top") scrollTo(0, 0);
  else scrollBy(0, place.getBoundingClientRect().top - covered());
  return place;
}

/**
 * One step that changes the selection, and unfolds `at` and moves the view and the focus there.
 * @param {Partial<import("report/state.js").State> & {at: string}} patch
 */
export function go(patch) {
  update({ ...patch, open: openTo(patch.at) });
  const place = reveal();
  if (place) Object.assign(place, { tabIndex: -1 }).focus({ preventScroll: true });
}

function noteScroll() {
  const line = covered() + 0.25 * innerHeight;
  const tops = [...document.querySelectorAll("section[id], .view[id]")]
    .filter(
      (place) =>
        place.checkVisibility() && !place.matches("details:not([open]), .is-folded *, #top *"),
    )
    .map((place) => ({ id: place.id, top: place.getBoundingClientRect().top }));
  // The place that a link led to stays the one in view, even if the next is already near.
  const own = tops.find(({ id }) => id === state.at)?.top ?? -1;
  const isAtEnd = scrollY + innerHeight >= document.body.scrollHeight - 1;
  if (Math.abs(own - covered()) < 2 || (isAtEnd && own > covered())) return;
  noted({ at: tops.findLast(({ top }) => top <= line)?.id ?? "top" });
}

function markTab() {
  const section = document.getElementById(state.at)?.closest("section")?.id;
  for (const tab of document.querySelectorAll("nav a"))
    tab.ariaCurrent = tab.getAttribute("href") === `#at=${section}` ? "location" : null;
}

export function showPlaces() {
  for (const link of document.querySelectorAll("a[href^='#']"))
    link.addEventListener("click", (event) => {
      if (event instanceof MouseEvent && (event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      const target = stateIn(link.getAttribute("href") ?? "");
      go(link.closest("nav") ? { at: target.at } : target);
    });
  watch(["at"], markTab);
  // Keyboard focus must not land under the bar.
  watch([], () => document.documentElement.style.setProperty("--covered", `${covered()}px`));
  addEventListener("scroll", noteScroll, { passive: true });
  // The browser restores the place of an entry that this page wrote, but not of a pasted link.
  addEventListener("popstate", (event) => event.state || reveal());
  if (state.at !== "top") reveal();
}
