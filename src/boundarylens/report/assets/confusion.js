// The confusions of the chosen split and checkpoint, and the ranking of their pairs.

import { currentModel, currentPosition, currentSplit, pairKey } from "report/current.js";
import { report } from "report/data.js";

const Z = 1.959964;

export function confusionNow() {
  const frame = currentModel().confusions[currentPosition()];
  const split = Object.hasOwn(frame, currentSplit()) ? currentSplit() : "train";
  const { label, prediction, count: counts, totals } = frame[split];
  const size = totals.length;
  const cells = new Map(
    Array.from(counts, (n, cell) => [label[cell] * size + prediction[cell], n]),
  );
  const count = (/** @type {number} */ a, /** @type {number} */ b) => cells.get(a * size + b) ?? 0;
  const share = (/** @type {number} */ a, /** @type {number} */ b) => count(a, b) / totals[a] || 0;
  return { split, label, prediction, totals, count, share };
}

/**
 * How far Wilson's 95 % interval reaches below and above a share.
 * @param {number} share
 * @param {number} total
 */
function reach(share, total) {
  const pull = Z ** 2 / total;
  const centre = (share + pull / 2) / (1 + pull);
  const half = Math.sqrt(pull * share * (1 - share) + pull ** 2 / 4) / (1 + pull);
  return [share - centre + half, centre + half - share];
}

/** The confused pairs, worst first. `rate` is as `Interference.rate` defines it. */
export function rankedPairs() {
  const { label, prediction, totals, count, share } = confusionNow();
  const keys = new Set(Array.from(label, (own, cell) => pairKey([own, prediction[cell]])));
  const pairs = [...keys]
    .map((key) => key.split("-").map(Number))
    .filter(([a, b]) => a !== b && totals[a] && totals[b])
    .map(([a, b]) => {
      const rate = share(a, b) + share(b, a);
      const ways = d3.zip(reach(share(a, b), totals[a]), reach(share(b, a), totals[b]));
      const [below, above] = ways.map((both) => Math.hypot(...both));
      const errors = count(a, b) + count(b, a);
      return { classes: [a, b], errors, rate, low: Math.max(0, rate - below), high: rate + above };
    })
    .sort((p, q) => q.rate - p.rate || p.classes[0] - q.classes[0] || p.classes[1] - q.classes[1])
    .slice(0, report.rankedPairs);
  let leader = 0;
  const places = pairs.map(({ high }, n) => {
    if (high < pairs[leader].low) leader = n;
    return leader + 1;
  });
  return pairs.map((pair, n) => {
    const isTied = places[n] === places[n - 1] || places[n] === places[n + 1];
    return { ...pair, place: places[n], isTied };
  });
}
