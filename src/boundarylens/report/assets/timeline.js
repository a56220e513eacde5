// The slider through a run's checkpoints, and playing it.

import { current } from "report/current.js";
import { byId, element, percent } from "report/dom.js";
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
    update({ frame });
    if (frame === last) pause();
  });
}

function setUp() {
  pause();
  const { checkpoints = [] } = current() ?? {};
  byId("timeline").hidden = checkpoints.length < 2;
  slider.max = String(Math.max(0, checkpoints.length - 1));
  const ticks = checkpoints.flatMap((each, position) =>
    each.milestone ? [element("option", { value: String(position) })] : [],
  );
  byId("milestones").replaceChildren(...ticks);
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
  watch(["model", "pair"], setUp);
  watch(["model", "pair", "frame"], showPosition);
  slider.oninput = () => {
    pause();
    update({ frame: slider.valueAsNumber });
  };
  byId("play").onclick = () => (player ? pause() : play());
}
