// Building the page. Text only ever enters it as text nodes.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const canvasById = (id) => /** @type {HTMLCanvasElement} */ (byId(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/**
 * @param {string} text
 * @param {() => void} onclick
 */
export const button = (text, onclick) => element("button", { type: "button", onclick }, text);

/**
 * Buttons of which one is pressed. They are kept between calls, and so is the focus.
 * @param {string} id
 * @param {Record<string, string>} options
 * @param {string} current
 * @param {(value: string) => void} choose
 */
export function choices(id, options, current, choose) {
  const group = byId(id);
  if (group.dataset.options !== JSON.stringify(options)) {
    group.dataset.options = JSON.stringify(options);
    const made = Object.entries(options).map(([value, text]) =>
      Object.assign(
        button(text, () => choose(value)),
        { value },
      ),
    );
    group.replaceChildren(...group.querySelectorAll("legend"), ...made);
  }
  for (const each of group.querySelectorAll("button"))
    each.ariaPressed = String(each.value === current);
}

/**
 * @param {string} id
 * @param {string[]} texts
 * @param {number} current
 * @param {(position: number) => void} choose
 */
export function menu(id, texts, current, choose) {
  const select = /** @type {HTMLSelectElement} */ (byId(id));
  if (select.dataset.options !== JSON.stringify(texts)) {
    select.dataset.options = JSON.stringify(texts);
    select.replaceChildren(...texts.map((text) => element("option", {}, text)));
  }
  select.selectedIndex = current;
  select.onchange = () => choose(select.selectedIndex);
}

/**
 * @param {"th" | "td"} tag
 * @param {(Node | string)[]} cells
 */
export const row = (tag, cells) =>
  element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));

/**
 * An entry of a legend.
 * @param {string} text
 * @param {string} color
 */
export function key(text, color) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = color;
  return element("li", {}, swatch, text);
}

/** @type {Record<string, [number, number]>} */
export const ARROWS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

// Given all a number's digits, only true halves go to the even digit, as in the sentences that Python writes.
const DIGITS = [1, 2].map(
  (digits) =>
    new Intl.NumberFormat("en", {
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
      roundingMode: "halfEven",
    }),
);

/** @param {number} share */
export function percent(share) {
  const isNearEnd = Math.min(share, Math.abs(1 - share)) < 0.01 && share % 1;
  return `${DIGITS[isNearEnd ? 1 : 0].format(/** @type {`${number}`} */ ((100 * share).toFixed(20)))} %`;
}

/**
 * So many significant digits. Only what would be mostly zeros gets an exponent.
 * @param {number} value
 * @param {number} digits
 */
export function plain(value, digits = 6) {
  const size = Math.abs(value);
  if (size && (size < 1e-7 || size >= 1e15)) return d3.format(`.${digits - 1}~e`)(value);
  return d3.format(`.${digits}~r`)(value).replace("\u2212", "-");
}

/** @param {number} value of a table's cell */
export const cellText = (value) =>
  plain(value, Math.max(4, Math.ceil(Math.log10(Math.abs(value)))));

/** @param {number | null} value null stands for NaN or infinity, as the open end of an interval */
export const short = (value) => (value === null ? "unknown" : plain(value, 3));

/** @param {number} value */
export const whole = (value) => value.toLocaleString("en");

/** @param {Interval} score */
export const withInterval = ({ value, low, high }) =>
  `${short(value)} (${short(low)} to ${short(high)})`;
