// What the reader has chosen. All of it lives in the URL's fragment, so a link shares the view,
// and each step is an entry of the history, so Back undoes it.

const DEFAULTS = {
  /** The id of the part of the page that is in view. */
  at: "top",
  /** The names of what is unfolded, with commas between them. */
  open: "",
  model: 0,
  split: "test",
  /** Empty for the last checkpoint. */
  epoch: "",
  /** Two class indices, as "3-5"; empty for the worst pair. */
  pair: "",
  view: "neighbors",
  tool: "pan",
  /** A sample's index in its split; -1 for none. */
  pin: -1,
  /** The selected box, in the map's coordinates: "x0,y0,x1,y1". */
  box: "",
  /** The scale, and the shift as shares of the map's size. */
  zoom: "1,0,0",
  hard: "pair",
  /** The class that joins the pair in a triple; -1 for the one most confused with it. */
  third: -1,
  turn: "0.6,0.35",
  plane: 0,
  overview: 0,
  /** The class that is set against the rest; -1 for the first that has a curve. */
  positive: -1,
  /** Empty for the model's own. */
  threshold: "",
  /** What a threshold is suggested for: 0 for a cost ratio and 1 for a recall, and its value. */
  goal: 0,
  wanted: "",
  /** The rest is for the live form. A sample is its split and index, as in "test:17". */
  sample: "",
  anchors: "",
  /** What is in view of the anchors' plane: the left, the bottom and the side, as shares of it. */
  window: "0,0,1",
  shelf: "",
  query: "",
  page: 0,
  /** The positions of two columns, as "3,5". */
  columns: "",
};

/** @typedef {typeof DEFAULTS} State */

/** The keys that hold across every view. */
export const SELECTION = /** @type {const} */ (["model", "split", "epoch", "pair"]);

/** @type {State} */
export const state = stateIn(location.hash);

/** @type {{keys: readonly (keyof State)[], render: () => void}[]} */
const watchers = [];
// A notebook's inline frame has no URL to write to.
const hasUrl = location.protocol !== "about:";
let lastGesture = "";
let pendingWrite = 0;

/**
 * @param {string} fragment
 * @returns {State}
 */
export function stateIn(fragment) {
  const given = new URLSearchParams(fragment.slice(1));
  const entries = Object.entries(DEFAULTS).map(([key, fallback]) => {
    const text = given.get(key);
    if (text === null) return [key, fallback];
    if (typeof fallback === "string") return [key, text];
    return [key, Number.isInteger(Number(text)) ? Number(text) : fallback];
  });
  return Object.fromEntries(entries);
}

/** @param {"pushState" | "replaceState"} how */
function write(how) {
  clearTimeout(pendingWrite);
  pendingWrite = 0;
  const changed = Object.entries(state).filter(
    // A link that does not say what is unfolded unfolds the place that it leads to.
    ([key, value]) =>
      value !== DEFAULTS[/** @type {keyof State} */ (key)] ||
      (key === "open" && state.at !== "top"),
  );
  const fragment = new URLSearchParams(changed.map(([key, value]) => [key, String(value)]));
  if (hasUrl) history[how]("written", "", `#${fragment}`);
}

/** Browsers throttle a page that rewrites its URL on every frame. */
function writeSoon() {
  clearTimeout(pendingWrite);
  pendingWrite = setTimeout(() => write("replaceState"), 120);
}

/** @param {Partial<State>} patch */
const changedBy = (patch) =>
  /** @type {(keyof State)[]} */ (Object.keys(patch)).filter((key) => state[key] !== patch[key]);

/** @param {Partial<State>} patch */
function apply(patch) {
  const changed = changedBy(patch);
  Object.assign(state, patch);
  for (const watcher of watchers)
    if (watcher.keys.some((key) => changed.includes(key))) watcher.render();
}

/**
 * @param {Partial<State>} patch
 * @param {string} gesture successive updates of one gesture, such as a drag, are a single step
 */
export function update(patch, gesture = "") {
  if (!changedBy(patch).length) return;
  const continues = gesture && gesture === lastGesture;
  lastGesture = gesture;
  if (pendingWrite && !continues) write("replaceState");
  apply(patch);
  if (continues) writeSoon();
  else write("pushState");
}

/**
 * Scrolling and unfolding are no steps, but a link should open as it was copied.
 * @param {Partial<State>} patch
 */
export function noted(patch) {
  if (!changedBy(patch).length) return;
  apply(patch);
  writeSoon();
}

/**
 * Render now, and again whenever one of `keys` changes.
 * @param {readonly (keyof State)[]} keys
 * @param {() => void} render
 */
export function watch(keys, render) {
  watchers.push({ keys, render });
  render();
}

export function renderAll() {
  for (const watcher of watchers) watcher.render();
}

/**
 * A state entry's numbers, or null if a link has garbled them.
 * @param {string} text
 * @param {number} count
 */
export function numbersIn(text, count) {
  const numbers = text.split(",").map(Number);
  return numbers.length === count && numbers.every(Number.isFinite) ? numbers : null;
}

addEventListener("popstate", () => {
  clearTimeout(pendingWrite);
  [pendingWrite, lastGesture] = [0, ""];
  apply(stateIn(location.hash));
});
