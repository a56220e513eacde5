// What the reader has chosen. All of it lives in the URL's fragment, so a link shares the view.

const DEFAULTS = {
  model: 0,
  /** Two class indices, as "3-5"; empty for the worst pair. */
  pair: "",
  /** A checkpoint's position; -1 for the last. */
  frame: -1,
  split: "train",
  view: "neighbors",
  tool: "pan",
  /** A sample's index in its split; -1 for none. */
  pin: -1,
  /** The selected box, in the map's coordinates: "x0,y0,x1,y1". */
  box: "",
  /** The scale, and the shift as shares of the map's size. */
  zoom: "1,0,0",
  triple: 0,
  turn: "0.6,0.35",
  forecast: -1,
  plane: 0,
  overview: 0,
};

/** @typedef {typeof DEFAULTS} State */

/** @type {State} */
export const state = { ...DEFAULTS, ...fromFragment() };

/** @type {{keys: (keyof State)[], render: () => void}[]} */
const watchers = [];
let pendingWrite = 0;

function fromFragment() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULTS).map(([key, fallback]) => {
    const text = given.get(key);
    if (text === null) return [key, fallback];
    if (typeof fallback === "string") return [key, text];
    return [key, Number.isInteger(Number(text)) ? Number(text) : fallback];
  });
  return /** @type {State} */ (Object.fromEntries(entries));
}

function writeFragment() {
  // A notebook's inline frame has no URL to write to.
  if (location.protocol === "about:") return;
  const changed = Object.entries(state).filter(
    ([key, value]) => value !== DEFAULTS[/** @type {keyof State} */ (key)],
  );
  history.replaceState(
    null,
    "",
    `#${new URLSearchParams(changed.map(([k, v]) => [k, String(v)]))}`,
  );
}

/** @param {Partial<State>} patch */
export function update(patch) {
  const keys = /** @type {(keyof State)[]} */ (Object.keys(patch));
  const changed = keys.filter((key) => state[key] !== patch[key]);
  Object.assign(state, patch);
  for (const watcher of watchers)
    if (watcher.keys.some((key) => changed.includes(key))) watcher.render();
  // Browsers throttle a page that rewrites its URL on every frame.
  clearTimeout(pendingWrite);
  pendingWrite = setTimeout(writeFragment, 120);
}

/**
 * Render now, and again whenever one of `keys` changes.
 * @param {(keyof State)[]} keys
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

addEventListener("hashchange", () => update(fromFragment()));
