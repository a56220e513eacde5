// A canvas with a title, axes and a legend: what every view draws on.

import { themeColor } from "report/colors.js";
import { plain } from "report/dom.js";

/** @typedef {import("d3").ScaleContinuousNumeric<number, number>} Scale */
/** @typedef {{left: number, right: number, top: number, bottom: number}} Box */

const FONT = "system-ui, sans-serif";
const ROOM_FOR_SAVE_BUTTON = 44;
const [LINE, SMALLEST] = [16, 9];

export class Chart {
  /**
   * Clears the canvas, and sizes it for the screen.
   * @param {HTMLCanvasElement} canvas
   * @param {string} title
   * @param {Partial<Box>} margins
   */
  constructor(canvas, title, margins = {}) {
    this.canvas = canvas;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    const [wide, high] = [this.width, this.height].map((size) =>
      Math.round(size * devicePixelRatio),
    );
    if (canvas.width !== wide || canvas.height !== high)
      Object.assign(canvas, { width: wide, height: high });
    /** @type {CanvasRenderingContext2D} */
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.context.fillStyle = themeColor("card");
    this.context.fillRect(0, 0, this.width, this.height);
    const { left = 52, right = 10, top = 28, bottom = 38 } = margins;
    this.box = { left, right: this.width - right, top, bottom: this.height - bottom };
    canvas.dataset.title = title;
    canvas.title = "";
    const style = { bold: true, size: 13, room: this.width - ROOM_FOR_SAVE_BUTTON };
    const lines = this.wrapped(title, style);
    for (const [n, line] of lines.entries())
      this.text(line, 0, 9 + LINE * n, { ...style, color: themeColor("ink") });
    /** How much lower than usual the legend starts. */
    this.drop = LINE * (lines.length - 1);
    this.box.top += this.drop;
    /** @type {number[][]} */
    this.labels = [];
    this.x = /** @type {Scale} */ (d3.scaleLinear());
    this.y = /** @type {Scale} */ (d3.scaleLinear());
  }

  /**
   * @param {string} text
   * @param {{size?: number, bold?: boolean}} style
   */
  widthOf(text, { size = 11.5, bold } = {}) {
    this.context.font = `${bold ? 600 : 400} ${size}px ${FONT}`;
    return this.context.measureText(text).width;
  }

  /**
   * Up to three lines.
   * @param {string} text
   * @param {{size?: number, bold?: boolean, room: number}} style
   */
  wrapped(text, style) {
    const [first, ...words] = text.split(" ");
    const lines = [first];
    for (const word of words) {
      const longer = `${lines.at(-1)} ${word}`;
      const isFull = lines.length < 3 && word !== "%" && this.widthOf(longer, style) > style.room;
      lines[lines.length - Number(!isFull)] = isFull ? word : longer;
    }
    return lines;
  }

  /**
   * Text, made smaller to fit `room`. If that is not enough it loses its middle, since names often
   * differ at their ends, and the canvas tells it in full under the pointer. Returns its width.
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {{align?: CanvasTextAlign, size?: number, bold?: boolean, color?: string, room?: number, angle?: number}} style
   */
  text(text, x, y, { align = "left", size = 11.5, bold, color, room = 1e4, angle = 0 } = {}) {
    const context = this.context;
    if (!this.width) return 0;
    context.save();
    const fitting = Math.floor((10 * size * room) / this.widthOf(text, { size, bold })) / 10 - 0.1;
    const style = { size: Math.max(Math.min(size, SMALLEST), Math.min(size, fitting)), bold };
    let [shown, keep] = [text, Math.min(200, text.length)];
    while (this.widthOf(shown, style) > room && keep-- > 1) {
      const tail = Math.floor(keep / 3);
      shown = `${text.slice(0, keep - tail)}…${text.slice(text.length - tail)}`;
    }
    if (shown !== text && !this.canvas.title.includes(text)) this.canvas.title += `${text}\n`;
    Object.assign(context, {
      textAlign: align,
      textBaseline: "middle",
      fillStyle: color ?? themeColor("muted"),
    });
    context.translate(x, y);
    context.rotate(angle);
    context.fillText(shown, 0, 0);
    const width = context.measureText(shown).width;
    context.restore();
    return width;
  }

  /**
   * @param {Scale} x
   * @param {Scale} y
   */
  scales(x, y) {
    const { left, right, top, bottom } = this.box;
    this.x = x.range([left, right]);
    this.y = y.range([bottom, top]);
    this.canvas.dataset.axes = JSON.stringify({ x: x.domain(), y: y.domain(), box: this.box });
    return this;
  }

  /**
   * @param {string} across
   * @param {string} up
   * @param {{wholeX?: boolean, formatY?: (value: number) => string, bands?: (string[] | null)[], marks?: ([number, string][] | null)[]}} options `bands` names 0, 1, 2, ... on each axis that has categories, and `marks` any places
   */
  axes(
    across,
    up,
    { wholeX = false, formatY = (value) => plain(value), bands = [], marks = [] } = {},
  ) {
    const { left, right, top, bottom } = this.box;
    for (const [n, name] of bands[0]?.entries() ?? [])
      this.text(name, this.x(n), bottom + 11, { align: "center", room: this.x(1) - this.x(0) - 4 });
    for (const [n, name] of bands[1]?.entries() ?? [])
      this.text(name, left - 5, this.y(n), { align: "right", room: left - 22 });
    for (const [place, name] of marks[0] ?? [])
      this.text(name, this.x(place), bottom + 11, { align: "center" });
    for (const [place, name] of marks[1] ?? [])
      this.text(name, left - 5, this.y(place), { align: "right" });
    for (const tick of bands[0] || marks[0] ? [] : this.x.ticks(Math.max(2, (right - left) / 80))) {
      if (!wholeX || Number.isInteger(tick))
        this.text(plain(tick), this.x(tick), bottom + 11, { align: "center" });
    }
    let previous = Number.POSITIVE_INFINITY;
    const isLog = "base" in this.y;
    for (const tick of bands[1] || marks[1] ? [] : this.y.ticks(Math.max(2, (bottom - top) / 45))) {
      if (previous - this.y(tick) < 18 || (isLog && Math.abs(Math.log10(tick) % 1) > 1e-9))
        continue;
      previous = this.y(tick);
      this.text(formatY(tick), left - 5, previous, { align: "right", room: left - 6 });
    }
    this.text(across, (left + right) / 2, bottom + 29, { align: "center", room: right - left });
    this.text(up, 7, (top + bottom) / 2, {
      align: "center",
      angle: -Math.PI / 2,
      room: bottom - top + 30,
    });
    Object.assign(this.context, { strokeStyle: themeColor("line"), lineWidth: 1 });
    this.context.strokeRect(left - 0.5, top - 0.5, right - left + 1, bottom - top + 1);
    return this;
  }

  /** @param {() => void} draw */
  clipped(draw) {
    const { left, right, top, bottom } = this.box;
    this.context.save();
    this.context.beginPath();
    this.context.rect(left, top, right - left, bottom - top);
    this.context.clip();
    draw();
    this.context.restore();
  }

  /**
   * A line through points in the data's coordinates.
   * @param {number[][]} points
   * @param {string} color
   */
  line(points, color, width = 1.8) {
    this.context.beginPath();
    for (const [x, y] of points) this.context.lineTo(this.x(x), this.y(y));
    Object.assign(this.context, { strokeStyle: color, lineWidth: width, lineJoin: "round" });
    this.context.stroke();
  }

  /**
   * A box between two corners, in the data's coordinates.
   * @param {number[]} corners
   * @param {string} color
   */
  outline([x0, y0, x1, y1], color, width = 1.8) {
    this.line(d3.zip([x0, x1, x1, x0, x0], [y0, y0, y1, y1, y0]), color, width);
  }

  /**
   * A name that stays legible on any background. One that would cover another is left to the legend.
   * @param {string} text
   * @param {number} x
   * @param {number} y
   */
  label(text, x, y, size = 13) {
    const style = {
      align: /** @type {const} */ ("center"),
      bold: true,
      size,
      room: this.box.right - this.box.left,
    };
    const half = Math.min(style.room, this.widthOf(text, style)) / 2;
    const across = Math.max(this.box.left + half, Math.min(this.box.right - half, this.x(x)));
    const covers = (/** @type {number[]} */ [a, b, reach]) =>
      Math.abs(a - across) < reach + half && Math.abs(b - this.y(y)) < size;
    if (this.labels.some(covers)) return;
    this.labels.push([across, this.y(y), half]);
    for (const [dx, dy] of d3.cross([-1.5, 0, 1.5], [-1.5, 0, 1.5]))
      this.text(text, across + dx, this.y(y) + dy, { ...style, color: themeColor("card") });
    this.text(text, across, this.y(y), { ...style, color: themeColor("ink") });
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} radius
   * @param {{fill?: string, stroke?: string}} style
   */
  dot(x, y, radius, { fill, stroke }) {
    this.context.beginPath();
    this.context.arc(this.x(x), this.y(y), radius, 0, 2 * Math.PI);
    Object.assign(this.context, {
      fillStyle: fill ?? "#0000",
      strokeStyle: stroke ?? "#0000",
      lineWidth: 2,
    });
    this.context.fill();
    this.context.stroke();
  }

  /**
   * A square grid of pixels whose first row is at the bottom, stretched over its place.
   * @param {Grid} grid
   * @param {(cell: number) => number} pixelOf
   * @param {boolean} smooth
   */
  cells(grid, pixelOf, smooth) {
    const place = { x: edges(grid.x, grid.size), y: edges(grid.y, grid.size) };
    this.raster(place, [grid.size, grid.size], pixelOf, smooth);
  }

  /**
   * The same for any number of columns and rows, between the given outer edges.
   * @param {{x: number[], y: number[]}} place
   * @param {Span} size
   * @param {(cell: number) => number} pixelOf
   * @param {boolean} smooth
   */
  raster(place, [columns, rows], pixelOf, smooth) {
    const image = new ImageData(columns, rows);
    const pixels = new Uint32Array(image.data.buffer);
    for (let cell = 0; cell < pixels.length; cell++) pixels[cell] = pixelOf(cell);
    const source = new OffscreenCanvas(columns, rows);
    source.getContext("2d")?.putImageData(image, 0, 0);
    const [[left, right], [bottom, top]] = [place.x.map(this.x), place.y.map(this.y)];
    this.context.save();
    this.context.imageSmoothingEnabled = smooth;
    this.context.transform(1, 0, 0, -1, left, bottom);
    this.context.drawImage(source, 0, 0, right - left, bottom - top);
    this.context.restore();
  }

  /**
   * Keys under the title, in as many rows as they need. It comes before the scales.
   * @param {[string, string][]} entries text and colour
   */
  legend(entries) {
    let [x, y] = [0, 24 + this.drop];
    for (const [text, color] of entries) {
      if (x && x + 14 + this.widthOf(text) > this.width) {
        [x, y] = [0, y + LINE];
        this.box.top += LINE;
      }
      this.context.fillStyle = color;
      this.context.fillRect(x, y, 10, 10);
      x += 28 + this.text(text, x + 14, y + 5.5, { room: this.width - 14 });
    }
    return this;
  }
}

/**
 * A grid's outer edges: its points are the centres of its cells.
 * @param {Span} span
 * @param {number} size
 */
export function edges([low, high], size) {
  const half = (high - low) / (size - 1) / 2;
  return [low - half, high + half];
}

/**
 * A linear scale over the values, with a little room at both ends.
 * @param {Iterable<number>} values
 */
export function scaleOver(values, room = 0.05) {
  const [low = 0, high = 1] = d3.extent(values);
  const margin = room * (high - low) || (high > low ? 0 : Math.abs(high) / 20 || 1);
  return d3.scaleLinear([low - margin, high + margin], [0, 1]);
}
