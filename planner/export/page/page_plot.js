/* What surrounds the rectangles: the curve of live bytes, the queues and the axes. */

/* A level that is far above the curve would flatten it, so it is only named. */
const isOnScale = (level) => level.bytes <= 4 * Number(scene.peakBytes);
const curveBytes = Math.max(Number(scene.peakBytes), 1, ...levels.filter(isOnScale).map((level) => level.bytes));
const curveY = (bytes) => box.curveBottom - (box.curveBottom - box.curveTop) * bytes / curveBytes;

/* Where many points share a column of pixels, the highest stands for them. */
function traceCurve(pen) {
  pen.beginPath();
  pen.moveTo(box.left - 2, box.curveBottom + 2);
  for (let at = pointAt(view.lower), x = box.left - 2; x <= box.right && at < curve.steps.length;) {
    let most = 0, end = x;
    for (; at < curve.steps.length && end < x + 1; at++) {
      most = Math.max(most, curve.bytes[at]);
      end = at + 1 < curve.steps.length ? Math.min(xOf(curve.steps[at + 1]), box.right + 2) : box.right + 2;
    }
    pen.lineTo(x, curveY(most));
    pen.lineTo(x = end, curveY(most));
  }
  pen.lineTo(box.right + 2, box.curveBottom + 2);
}

function drawCurve(pen) {
  const peak = Number(scene.peakBytes);
  for (const bytes of peak < 0.8 * curveBytes ? [0, peak, curveBytes] : [0, peak]) {
    rule(pen, colours.line, box.left, curveY(bytes), box.right, curveY(bytes));
    write(pen, sizeText(bytes), box.left - 8, curveY(bytes), "right");
  }
  within(pen, 0, box.curveBottom, () => {
    traceCurve(pen);
    pen.fillStyle = colours.accent + "30";
    pen.fill();
    pen.strokeStyle = colours.accent;
    pen.lineJoin = "bevel";
    pen.stroke();
  });
  for (const { style, bytes } of levels.filter(isOnScale).reverse()) {
    rule(pen, colours[style], box.left, curveY(bytes), box.right, curveY(bytes), style === "bound" ? [5, 3] : []);
  }
}

function drawPeak(pen) {
  const x = xOf(peakStep + 0.5), y = curveY(Number(scene.peakBytes));
  if (holders.length === 0 || x < box.left || x > box.right) return;
  rule(pen, colours.ink + "90", x, y, x, view.space === spaces[0] ? box.bottom : box.curveBottom, [2, 3]);
  pen.fillStyle = colours.ink;
  pen.beginPath();
  pen.arc(x, y, 3.5, 0, 2 * Math.PI);
  pen.fill();
  write(pen, "peak", clamp(x, box.left + 14, box.right - 14), y - 9, "center", colours.ink);
}

const queueY = (step) => box.queueTop + (steps[step].track === COMPUTE ? 0 : QUEUE_HEIGHT);

/* Of the steps of one track in a column of pixels, only the first is drawn. */
function drawQueues(pen) {
  const width = xOf(1) - xOf(0), drawn = trackColours.map(() => -Infinity);
  ["compute", "transfer"].forEach((name, row) => write(pen, name, box.left - 8, box.queueTop + row * QUEUE_HEIGHT + 6, "right"));
  within(pen, box.queueTop, box.axisTop, () => {
    for (let step = Math.floor(view.lower); step < Math.min(view.upper, steps.length); step++) {
      const track = steps[step].track, x = xOf(step);
      if (x < drawn[track] + 1) continue;
      drawn[track] = x;
      pen.fillStyle = trackColours[track];
      pen.fillRect(x, queueY(step), width >= 4 ? width - 1 : Math.max(width, 1), QUEUE_HEIGHT - 4);
    }
  });
}

function drawStepAxis(pen) {
  const room = 36 + 7 * Math.max(stepText(0).length, stepText(scene.horizon).length);
  const least = Math.max(stepAt(room) - stepAt(0), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const unit = power * [1, 2, 5, 10].find((times) => power * times >= least);
  write(pen, "step", box.left - 8, box.axisTop + 13, "right");
  within(pen, box.axisTop, box.height, () => {
    for (let step = Math.floor(view.lower / unit) * unit; step < view.upper; step += unit) {
      rule(pen, colours.line, xOf(step), box.axisTop, xOf(step), box.axisTop + 18);
      const text = stepText(Math.round(step));
      if (xOf(step) + 4 >= box.left && xOf(step) + 4 + pen.measureText(text).width <= box.right) write(pen, text, xOf(step) + 4, box.axisTop + 13);
    }
  });
}

/* With the decimals that tell it from the next mark, and no zeros at their end. */
function offsetText(offset, unit) {
  const marksInUnit = 1024 ** Math.floor(Math.log2(Math.max(offset, 1)) / 10) / unit;
  const [value, name] = sizeText(offset, marksInUnit > 1 ? Math.min(Math.ceil(Math.log10(marksInUnit)) + 1, 4) : 0).split(" ");
  return `${Number(value)} ${name}`;
}

/* Offsets count from the start of each buffer, which is named if the space has several. */
function drawOffsetAxis(pen) {
  const all = view.space.lanes;
  const unit = 2 ** Math.ceil(Math.log2(Math.max(bytesAt(0) - bytesAt(44), 1)));
  let last = Infinity;
  const mark = (bytes, text, colour) => {
    const y = yOf(bytes);
    if (y < box.top - 0.5 || y > box.bottom + 0.5 || y > last - 15) return false;
    rule(pen, colours.line, box.left - 4, y, box.left - 1, y);
    write(pen, text.length > 11 ? "\u2026" + text.slice(-10) : text, box.left - 8, last = y, "right", colour);
    return true;
  };
  all.forEach((lane, at) => {
    const top = all[at + 1]?.base ?? view.space.extent + 1;
    if (!lane.name || top < view.from || lane.base > view.to) return;
    if (all.length > 1 && mark(lane.base, lane.name, colours.ink) && at > 0 && all.length <= 8) {
      rule(pen, colours.dim, box.left, last, box.right, last);
    }
    const end = Math.min(top - (at + 1 < all.length ? unit / 2 : 0), view.to + 1);
    for (let offset = Math.max(Math.ceil((view.from - lane.base) / unit), 0) * unit; lane.base + offset < end; offset += unit) {
      mark(lane.base + offset, offsetText(offset, unit));
    }
  });
}

function drawPlot() {
  const pen = begin("picture");
  drawCurve(pen);
  drawMap(pen);
  if (hasTransfers) drawQueues(pen);
  drawStepAxis(pen);
  drawOffsetAxis(pen);
  drawPeak(pen);
}
