// What a threshold finds and misses, and which one serves a goal. It follows curve.py and
// suggestion.py in questions/threshold, since the reader types the goal.

const Z = 1.959963984540054;
export const [CHOOSING, CHECKING] = [0, 1];
const BOTH = [0, 1];

/** @typedef {{members: number, others: number, found: number, wrong: number}} Outcome */

/**
 * Wilson's interval.
 * @param {number} hits
 * @param {number} count
 * @returns {Interval}
 */
export function share(hits, count) {
  const value = hits / count;
  const centre = hits + Z ** 2 / 2;
  const reach = Z * Math.sqrt(hits * (1 - value) + Z ** 2 / 4);
  const [low, high] = [centre - reach, centre + reach].map((end) => end / (count + Z ** 2));
  return { value, low: hits ? low : value, high: hits < count ? high : value };
}

/**
 * The samples of one half and kind that reach the threshold at `position`; all do at -1.
 * @param {ThresholdCurve} curve
 * @param {number} half
 * @param {number} member
 * @param {number} said
 * @param {number} position
 */
function reaching({ counts, thresholds }, half, member, said, position) {
  const size = thresholds.length + 1;
  const start = size * (4 * half + 2 * member + said);
  return d3.sum(counts.subarray(start + position + 1, start + size));
}

/**
 * @param {ThresholdCurve} curve
 * @param {number | null} position null for the model's predictions as they are
 * @returns {Outcome}
 */
export function outcome(curve, position, halves = BOTH) {
  /** @type {(saids: number[], at: number) => number[]} */
  const count = (saids, at) =>
    BOTH.map((member) =>
      d3.sum(d3.cross(halves, saids), ([half, said]) => reaching(curve, half, member, said, at)),
    );
  const [others, members] = count(BOTH, -1);
  const [wrong, found] = position === null ? count([1], -1) : count(BOTH, position);
  return { members, others, found, wrong };
}

/** @param {ThresholdCurve} curve */
export const outcomes = (curve, halves = BOTH) =>
  curve.thresholds.map((_, position) => outcome(curve, position, halves));

/**
 * @param {ThresholdCurve} curve
 * @param {number} value
 */
export const nearest = ({ thresholds }, value) =>
  d3.minIndex(thresholds, (each) => Math.abs(each - value));

/**
 * @param {ThresholdCurve} curve
 * @param {number} ratio
 */
export function forCost(curve, ratio) {
  const all = outcomes(curve, [CHOOSING]);
  const cost = all.map(({ found, wrong }) => wrong - ratio * found);
  const away = curve.thresholds.map((each) => Math.abs(each - 1 / (1 + ratio)));
  const usual = d3.minIndex(away);
  const [best] = d3.range(all.length).sort((a, b) => cost[a] - cost[b] || away[a] - away[b]);
  const variance =
    Math.abs(all[best].wrong - all[usual].wrong) +
    ratio ** 2 * Math.abs(all[best].found - all[usual].found);
  return cost[usual] - cost[best] > Math.sqrt(variance) ? best : usual;
}

/**
 * @param {ThresholdCurve} curve
 * @param {number} wanted
 */
export function forRecall(curve, wanted) {
  const all = outcomes(curve, [CHOOSING]);
  const enough = all.filter(({ found, members }) => share(found, members).low >= wanted).length;
  const most = all.filter(({ found }) => found === all[0].found).length;
  return { position: (enough || most) - 1, isAssured: enough > 0 };
}

/**
 * How much less it costs than the present predictions, on the checking half.
 * @param {ThresholdCurve} curve
 * @param {number} position
 * @param {number} ratio
 * @returns {Interval}
 */
export function saving(curve, position, ratio) {
  let [value, variance] = [0, Math.max(1, ratio) ** 2];
  for (const [member, worth] of [-1, ratio].entries()) {
    const added = reaching(curve, CHECKING, member, 0, position);
    const dropped =
      reaching(curve, CHECKING, member, 1, -1) - reaching(curve, CHECKING, member, 1, position);
    value += worth * (added - dropped);
    variance += worth ** 2 * (added + dropped);
  }
  const error = Z * Math.sqrt(variance);
  return { value, low: value - error, high: value + error };
}
