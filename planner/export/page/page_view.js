/* What is in view: a space, the steps [lower, upper) and the bytes [from, to). */
const view = {
  space: spaces[0], lower: 0, upper: horizon, from: 0, to: 1,
  matches: null, /* by item, while there is a search */
  chosen: null,
  hovered: null,
  pointer: null,
  frame: null, /* that is being dragged out */
};

/* The parts of the plot, in CSS pixels. */
const box = { left: 76, right: 0, curveTop: 22, curveBottom: 108, top: 124, bottom: 0, queueTop: 0, axisTop: 0, width: 0, height: 0, scale: 1 };
const QUEUE_HEIGHT = 16;
const colours = {};

const xOf = (step) => box.left + (step - view.lower) * (box.right - box.left) / (view.upper - view.lower);
const yOf = (bytes) => box.bottom - (bytes - view.from) * (box.bottom - box.top) / (view.to - view.from);
const stepAt = (x) => view.lower + (x - box.left) * (view.upper - view.lower) / (box.right - box.left);
const bytesAt = (y) => view.from + (box.bottom - y) * (view.to - view.from) / (box.bottom - box.top);

/* Drawing waits for the next frame, and then happens once. */
const due = new Set();

function schedule(...jobs) {
  if (due.size === 0) {
    requestAnimationFrame(() => {
      const now = [...due];
      due.clear();
      for (const job of now) job();
    });
  }
  for (const job of jobs) due.add(job);
}

/* Keeps a range within [0, whole], and wide enough for a double to tell its pixels apart. */
function fitRange(low, high, whole, least) {
  const width = clamp(high - low, Math.min(Math.max(least, whole / 2 ** 40), whole), whole);
  const start = clamp((low + high - width) / 2, 0, whole - width);
  return [start, start + width];
}

function show(lower, upper, from, to) {
  [view.lower, view.upper] = fitRange(lower, upper, horizon, 1);
  [view.from, view.to] = fitRange(from, to, Math.max(view.space.extent, 1), 8);
  schedule(drawPlot, drawOverlay);
}

const showAll = () => show(0, horizon, 0, Math.max(view.space.extent, 1));

/* The point under (x, y) stays there. A factor below 1 comes closer. */
function zoom(x, y, overSteps, overBytes) {
  const step = stepAt(clamp(x, box.left, box.right));
  const bytes = bytesAt(clamp(y, box.top, box.bottom));
  const across = Math.max(overSteps, 1 / (view.upper - view.lower));
  const up = Math.max(overBytes, 8 / (view.to - view.from));
  show(step + (view.lower - step) * across, step + (view.upper - step) * across,
    bytes + (view.from - bytes) * up, bytes + (view.to - bytes) * up);
}

const zoomMiddle = (factor) => zoom((box.left + box.right) / 2, (box.top + box.bottom) / 2, factor, factor);

function pan(dx, dy) {
  const across = stepAt(0) - stepAt(dx);
  const up = bytesAt(0) - bytesAt(dy);
  show(view.lower + across, view.upper + across, view.from + up, view.to + up);
}

function showSpace(space) {
  view.space = space;
  show(view.lower, view.upper, 0, Math.max(space.extent, 1));
  fillSpaces();
}

function showPeak() {
  const around = Math.max(horizon / 40, 4);
  showSpace(spaces[0]);
  show(peakStep - around, peakStep + 1 + around, view.from, view.to);
}

/* Frames an item, with its surroundings. */
function showItem(item) {
  choose(item);
  if (!item.lane) return;
  showSpace(item.lane.space);
  const lower = Number(item.lower), upper = Number(item.upper);
  const from = item.lane.base + Number(item.offset), size = Number(item.size);
  const around = Math.max(upper - lower, 8);
  show(lower - around, upper + around, from - 4 * size, from + 5 * size);
  byId("plot").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function choose(item) {
  view.chosen = item;
  schedule(drawOverlay, drawRows);
}

function measure() {
  const plot = byId("plot");
  Object.assign(box, { width: plot.clientWidth, height: plot.clientHeight, scale: devicePixelRatio });
  box.right = Math.max(box.width - 2, box.left + 1);
  box.axisTop = box.height - 24;
  box.bottom = box.axisTop - (hasTransfers ? 2 * QUEUE_HEIGHT + 8 : 0);
  box.queueTop = box.bottom + 8;
  for (const canvas of plot.children) {
    canvas.width = Math.round(box.width * box.scale);
    canvas.height = Math.round(box.height * box.scale);
  }
  drawPlot();
  drawOverlay();
}

/* A cleared canvas, in CSS pixels. */
function begin(id) {
  const pen = byId(id).getContext("2d");
  pen.setTransform(box.scale, 0, 0, box.scale, 0, 0);
  pen.clearRect(0, 0, box.width, box.height);
  pen.font = `11px ${colours.font}`;
  pen.textBaseline = "middle";
  return pen;
}

function within(pen, top, bottom, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(box.left, top, box.right - box.left, bottom - top);
  pen.clip();
  draw();
  pen.restore();
}

/* A line that is one pixel wide, level or upright. */
function rule(pen, colour, x1, y1, x2, y2, dashes = []) {
  const crisp = (at) => Math.round(at - 0.5) + 0.5;
  pen.strokeStyle = colour;
  pen.setLineDash(dashes);
  pen.beginPath();
  pen.moveTo(crisp(x1), crisp(y1));
  pen.lineTo(crisp(x2), crisp(y2));
  pen.stroke();
  pen.setLineDash([]);
}

function write(pen, text, x, y, align = "left", colour = colours.dim) {
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}
