// Asking the server. A saved file answers from what was opened before it was saved.

import { currentModel } from "report/current.js";
import { report, unpacked } from "report/data.js";
import { button, byId, element, whole } from "report/dom.js";

/** @type {{offer?: string, opened?: [string, Opened][]}} */
const embedded = JSON.parse(byId("live").textContent || "{}");
export const form = embedded.opened ? "saved" : embedded.offer ? "live" : "file";
/** @type {Offers} */
export const offers = embedded.offer ? await unpacked(embedded.offer) : {};
export const opened = new Map(embedded.opened);

export const modelNumber = () => report.models.indexOf(currentModel());
export const offer = () => offers.models[modelNumber()];

/** @param {string} path The page's own query holds the token. */
const address = (path) => `${path}${location.search}`;

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function fetched(path, options = {}) {
  const response = await fetch(address(path), options).catch(() => {
    throw new Error("the server does not answer; if it was started again, open its new URL");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {Response} response Each of its lines is JSON. */
async function* linesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line);
  }
}

/**
 * A row of the tray, from a request's first report of progress.
 * @param {string} title
 * @param {() => void} cancel
 */
function progressRow(title, cancel) {
  const text = element("span", {});
  const bar = element("progress", { ariaLabel: title });
  const row = element("div", { className: "controls" }, bar, text, button("Cancel", cancel));
  /** @param {{stage: string, queries: number, seconds: number}} progress */
  const show = ({ stage, queries, seconds }) => {
    const parts = [stage.toLowerCase(), queries ? `${whole(queries)} inputs asked` : ""];
    text.textContent = `${title}: ${[...parts, `${seconds.toFixed(1)} s`].filter(Boolean).join(", ")}`;
    if (!row.isConnected) byId("tray").append(row);
  };
  return { show, remove: () => row.remove() };
}

/**
 * Gives each answer to `onAnswer` as it comes, and returns the last one as it was packed.
 * @template T
 * @param {Opened} asked
 * @param {string} title
 * @param {(answer: T) => void} onAnswer
 * @param {AbortController} control
 */
export async function ask({ action, request }, title, onAnswer, control = new AbortController()) {
  const [{ signal }, progress] = [control, progressRow(title, () => control.abort())];
  let [last, isDone] = ["", false];
  try {
    const options = { method: "POST", body: JSON.stringify(request), signal };
    for await (const line of linesOf(await fetched(`ask/${action}`, options))) {
      if (line.error) throw new Error(line.error);
      if (line.progress) progress.show(line.progress);
      isDone ||= line.done;
      if (!line.answer) continue;
      const answer = await unpacked(line.answer);
      signal.throwIfAborted();
      last = line.answer;
      onAnswer(answer);
    }
    if (!isDone) throw new Error("the server has stopped");
    return last;
  } catch (error) {
    throw signal.aborted ? new Error("it was cancelled") : error;
  } finally {
    progress.remove();
  }
}

/**
 * @param {string} id of a status line
 * @param {string} title
 * @param {unknown} error
 * @param {() => void} [retry]
 */
export function complain(id, title, error, retry) {
  const reason = (error instanceof Error ? error.message : String(error)).replace(/\.$/, "");
  const dismiss = button("Dismiss", () => byId(id).replaceChildren());
  const actions = [retry ? button("Try again", retry) : "", id === "tray-status" ? dismiss : ""];
  byId(id).replaceChildren(`${title}: ${reason}.`, ...actions);
}

/** One view's requests. A new one cancels the one before, so that no late answer can show. */
export class Channel {
  #key = "";
  #control = new AbortController();

  /**
   * @param {string} status the id of the line that says what went wrong
   * @param {string} title
   */
  constructor(status, title) {
    this.status = status;
    this.title = title;
  }

  /** @param {Opened} asked */
  static keyOf({ action, request }) {
    // Of one sample's edits, a saved file keeps the last.
    const { text: _text, cells: _cells, columns: _columns, ...rest } = request;
    return JSON.stringify([action, action === "edit" ? rest : request]);
  }

  stop() {
    this.#control.abort();
    [this.#key, this.#control] = ["", new AbortController()];
    byId(this.status).replaceChildren();
  }

  /**
   * Asks, unless this is what was asked last. Returns whether it is new.
   * @template T
   * @param {Opened} asked
   * @param {(answer: T) => void} onAnswer
   */
  want(asked, onAnswer) {
    if (JSON.stringify(asked) === this.#key) return false;
    this.stop();
    this.#key = JSON.stringify(asked);
    this.#answer(asked, onAnswer, this.#control);
    return true;
  }

  /**
   * @template T
   * @param {Opened} asked
   * @param {(answer: T) => void} onAnswer
   * @param {AbortController} control
   */
  async #answer(asked, onAnswer, control) {
    const key = Channel.keyOf(asked);
    try {
      if (form === "live") {
        opened.set(key, { ...asked, packed: await ask(asked, this.title, onAnswer, control) });
        return;
      }
      const packed = opened.get(key)?.packed;
      if (!packed) throw new Error("this was not opened before saving, so it needs the live form");
      const answer = await unpacked(packed);
      if (control === this.#control) onAnswer(answer);
    } catch (error) {
      if (control !== this.#control) return;
      const retry = () => {
        this.stop();
        this.want(asked, onAnswer);
      };
      complain(this.status, this.title, error, form === "live" ? retry : undefined);
    }
  }
}

/** The report as a file has it, with what this tab has opened. */
export async function withOpened() {
  const empty = '<script type="application/json" id="live"></script>';
  const kept = JSON.stringify({ offer: embedded.offer, opened: [...opened] });
  const filled = empty.replace("><", () => `>${kept.replaceAll("<", "\\u003c")}<`);
  return (await (await fetched("report")).text()).replace(empty, () => filled);
}
