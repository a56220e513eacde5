// What it takes to repeat the report: its command and data, the models, and the protocols.

import { report } from "report/data.js";
import { byId, element } from "report/dom.js";

/**
 * @param {string} heading
 * @param {string[][]} entries
 */
function list(heading, entries) {
  const items = entries.flatMap(([term, fact]) => [
    element("dt", {}, term),
    element("dd", {}, fact),
  ]);
  return entries.length ? [element("h3", {}, heading), element("dl", {}, ...items)] : [];
}

export function showDetails() {
  const protocols = report.measures.flatMap(({ title, scores }) =>
    scores
      .filter(({ isPart }) => !isPart)
      .map(({ name, facts }) => [
        `${title} of ${name}`,
        Object.entries(facts)
          .map(([key, fact]) => `${key}: ${fact}`)
          .join("; "),
      ]),
  );
  if (report.comparison) protocols.push(["reproducibility", report.comparison.protocol]);
  byId("provenance").append(
    ...list("The command, data and versions", Object.entries(report.provenance)),
    ...report.models.flatMap(({ name, facts }) => list(`The model ${name}`, Object.entries(facts))),
    ...list("How the scores were measured", protocols),
  );
}
