// The hardest samples of the open pair, or of all the classes.

import {
  current,
  currentModel,
  currentSplit,
  hardestFirst,
  sampleAt,
  samplesOf,
  scopeOf,
  titleOf,
} from "report/current.js";
import { report } from "report/data.js";
import { byId, choices } from "report/dom.js";
import { gallery } from "report/samples.js";
import { announce } from "report/scope.js";
import { SELECTION, state, update, watch } from "report/state.js";

function show() {
  const [now, all] = [current(), currentModel().hard[currentSplit()]];
  byId("hard").hidden = !all;
  if (!all) return;
  const ofPair = state.hard === "all" ? null : now;
  const options = { pair: "Of this pair", all: "Of all the classes" };
  byId("hard-choice").hidden = !now;
  choices("hard-choice", options, ofPair ? "pair" : "all", (hard) => update({ hard }));
  const scope = ofPair ? scopeOf(ofPair) : { split: currentSplit(), last: true };
  const samples = ofPair
    ? hardestFirst(ofPair, ofPair.split.index.keys())
        .slice(0, report.hardest)
        .map((point) => sampleAt(ofPair, point))
    : all;
  const of = ofPair ? titleOf(ofPair.pair.classes) : "all the classes";
  byId("hard-title").textContent = `The hardest ${samplesOf(scope.split ?? "")} of ${of}`;
  announce(byId("hard-notice"), scope);
  gallery(byId("hard-gallery"), samples, scope, "hard-samples.csv");
}

export const showHardSamples = () => watch([...SELECTION, "hard"], show);
