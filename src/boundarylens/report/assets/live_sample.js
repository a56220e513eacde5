// One sample: each model's answer, its explanation and its neighbours.

import { currentModel } from "report/current.js";
import { byId, element } from "report/dom.js";
import { answerNode, cardNode, nameOf, parsed, samplesIn } from "report/live_cards.js";
import { openEditor, showEditor } from "report/live_edit.js";
import { Channel, modelNumber, offer } from "report/live_link.js";
import { addPictureButtons } from "report/saving.js";
import { announce } from "report/scope.js";
import { SELECTION, state, watch } from "report/state.js";

const ofSample = new Channel("ask-sample-status", "The sample");
const ofReasons = new Channel("ask-why-status", "The explanation");
const PARTS = ["ask-card", "ask-answers", "ask-findings", "ask-figure", "ask-neighbors"];

/** @param {SampleAnswer} found */
function showAnswers({ card, form, answers }) {
  if (!byId("ask-card").hasChildNodes()) {
    byId("ask-card").append(cardNode(card));
    openEditor(form ?? null);
  }
  // An editor asks for the answers itself.
  if (!form) byId("ask-answers").replaceChildren(...(answers ?? []).map(answerNode));
}

/** @param {WhyAnswer} found */
function showReasons({ findings, neighbors, figure = "" }) {
  byId("ask-findings").replaceChildren(
    ...findings.map((text) => element("li", {}, text.replaceAll(" %", "\u00a0%"))),
  );
  byId("ask-figure").replaceChildren(parsed(figure));
  addPictureButtons(byId("ask-figure"));
  if (byId("ask-neighbors").hasChildNodes()) return;
  for (const { name, cards } of neighbors) {
    const title = `The nearest training samples of ${name}`;
    const facts = { className: "gallery", tabIndex: 0, role: "group", ariaLabel: title };
    const gallery = element("div", facts, ...cards.map(cardNode));
    byId("ask-neighbors").append(
      element("div", { className: "card" }, element("h4", {}, title), gallery),
    );
  }
}

function show() {
  const [sample] = samplesIn(state.sample);
  byId("ask-sample").hidden = !sample;
  if (!sample) {
    for (const each of [ofSample, ofReasons]) each.stop();
    return openEditor(null);
  }
  const [request, name] = [{ model: modelNumber(), sample }, nameOf(sample)];
  const heading = name[0].toUpperCase() + name.slice(1);
  const patch = { model: request.model, sample: state.sample, at: "ask-sample" };
  const title = `${heading}, for ${currentModel().name}`;
  if (!ofSample.want({ action: "sample", request, title, patch }, showAnswers)) return;
  for (const id of PARTS) byId(id).replaceChildren();
  openEditor(null);
  const { canAsk } = offer();
  byId("ask-sample-title").textContent = heading;
  byId("ask-why-title").textContent = `Why ${currentModel().name} decides so for ${name}`;
  byId("ask-why").hidden = !canAsk;
  byId("ask-answers-title").textContent = canAsk
    ? "Each model's answer"
    : "An explanation needs the model itself and its data.";
  if (canAsk) ofReasons.want({ action: "explanation", request }, showReasons);
  else ofReasons.stop();
}

export function showSample() {
  watch(["model", "sample"], show);
  watch(SELECTION, () => announce(byId("ask-sample-notice"), { last: true }));
  showEditor();
}
