// The slider through a run's checkpoints, and playing it.

import { current, epochAt, titleOf } from "report/current.js";
import { button, byId, element, percent } from "report/dom.js";
import { openPair } from "report/selectors.js";
import { update, watch } from "report/state.js";

const WHOLE_RUN_MS = 6000;
const slider = /** @type {HTMLInputElement} */ (byId("frame"));
/** @type {import("d3").Timer | null} */
let player = null;

function pause() {
  player?.stop();
  player = null;
  byId("play").textContent = "Play";
}

function play() {
  const last = Number(slider.max);
  const start = slider.valueAsNumber === last ? 0 : slider.valueAsNumber;
  byId("play").textContent = "Pause";
  player = d3.timer((elapsed) => {
    const frame = Math.min(last, start + Math.floor(elapsed / Math.min(500, WHOLE_RUN_MS / last)));
    update({ epoch: epochAt(frame) }, "timeline");
    if (frame === last) pause();
  });
}

function setUp() {
  const { checkpoints = [] } = current() ?? {};
  byId("timeline").hidden = checkpoints.length < 2;
  slider.max = String(Math.max(0, checkpoints.length - 1));
  const ticks = checkpoints.flatMap((each, position) =>
    each.milestone ? [element("option", { value: String(position) })] : [],
  );
  byId("milestones").replaceChildren(...ticks);
  explainAbsence();
}

function explainAbsence() {
  const now = current();
  byId("no-timeline").hidden = !now || now.pair.followed || now.model.checkpoints.length < 2;
  const others = (now?.model.pairs ?? []).filter((pair) => pair.followed);
  byId("no-timeline").replaceChildren(
    "This pair has no timeline; name it with --classes to get one. These have one: ",
    ...others.map(({ classes }) => button(titleOf(classes), () => openPair(classes))),
  );
}

function showPosition() {
  const now = current();
  const checkpoint = now?.checkpoints[now.position];
  if (!now || !checkpoint) return;
  slider.valueAsNumber = now.position;
  const test =
    checkpoint.test_accuracy === null ? "" : `, ${percent(checkpoint.test_accuracy)} test`;
  byId("frame-label").textContent = slider.ariaValueText = checkpoint.label + test;
}

export function showTimeline() {
  watch(["model", "pair"], pause);
  watch(["model", "pair"], setUp);
  addEventListener("popstate", pause);
  watch(["model", "pair", "epoch"], showPosition);
  slider.oninput = () => {
    pause();
    update({ epoch: epochAt(slider.valueAsNumber) }, "timeline");
  };
  byId("play").onclick = () => (player ? pause() : play());
}
