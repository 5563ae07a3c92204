/* The rectangles. A few are drawn as shapes. Many are written straight into pixels, at a cost that
 * is bounded by the picture's area and their number. */
const MAX_SHAPES = 1200;
const LABEL_INK = "#10203a";
let raster = null;

const isInView = (r) => r.upper > view.lower && r.lower < view.upper && r.to > view.from && r.from < view.to;
const isFaded = (r) => view.matches !== null && !view.matches[r.item.index];

/* As [x, y, width, height], cut off a little beyond the map. */
function boundsOf(r) {
  const x = Math.max(xOf(r.lower), box.left - 4), y = Math.max(yOf(r.to), box.top - 4);
  return [x, y, Math.min(xOf(r.upper), box.right + 4) - x, Math.min(yOf(r.from), box.bottom + 4) - y];
}

/* A name's end tells more than its start, but for the ending that PyTorch gives to all. */
function drawLabel(pen, r, [x, y, width, height]) {
  if (height < 15 || width < 40 || r.fill === HELD) return;
  const left = Math.max(x, box.left) + 5, top = Math.max(y, box.top);
  const room = x + width - left - 5;
  const letters = [...r.item.name.replace(/(?<=.)_output_0(?=(#\d+)?$)/, "").slice(-Math.ceil(room / 3))];
  const ink = isFaded(r) ? colours.dim : LABEL_INK;
  let text = letters.join("");
  for (let taken = pen.measureText(text).width; taken > room && letters.length > 1; taken = pen.measureText(text).width) {
    letters.splice(0, Math.max(Math.floor(letters.length * (1 - room / taken)), 1));
    text = "\u2026" + letters.join("");
  }
  if (letters.length < 5 && text.startsWith("\u2026")) return;
  write(pen, text, left, top + Math.min(height / 2 + 0.5, 11), "left", ink);
  if (height >= 36 && room >= 64) write(pen, sizeText(r.item.size), left, top + 25, "left", ink + "a8");
}

function drawShape(pen, r) {
  const bounds = boundsOf(r);
  const [x, y, width, height] = bounds;
  const isLarge = width >= 4 && height >= 4;
  pen.fillStyle = isFaded(r) ? colours.faded : tones[r.item.tone].colour + (r.fill === HELD ? "40" : "");
  if (!isLarge) {
    pen.fillRect(x, y, Math.max(width, 1 / box.scale), Math.max(height, 1 / box.scale));
    return;
  }
  pen.beginPath();
  pen.roundRect(x, y, width, height, width >= 10 && height >= 10 ? 3 : 0);
  pen.fill();
  pen.strokeStyle = colours.well;
  pen.stroke();
  if (r.fill === STRIDED) {
    pen.fillStyle = "#ffffff66";
    for (let stripe = y + 2; stripe < y + height - 1; stripe += 4) pen.fillRect(x, stripe, width, 1);
  }
  drawLabel(pen, r, bounds);
}

function pixelOf(colour, share = 1) {
  const part = (hex, at) => parseInt(hex.slice(at, at + 2), 16);
  const mixed = [1, 3, 5].map((at) => part(colour, at) * share + part(colours.well, at) * (1 - share));
  return new Uint32Array(Uint8ClampedArray.of(...mixed, 255).buffer)[0];
}

/* Each pixel shows the rectangle that covers its middle. One that covers none is a sliver, which
 * gets a pixel all the same, until its row or its column has been painted over twice. */
function rasterize(rectangles, inks) {
  const { width, height, pixels } = raster;
  const perStep = width / (view.upper - view.lower), perByte = height / (view.to - view.from);
  const rows = new Int32Array(height), columns = new Int32Array(width);
  const edged = 4 * box.scale;

  for (const r of rectangles) {
    let left = Math.round(Math.max((r.lower - view.lower) * perStep, 0)) | 0;
    let right = Math.round(Math.min((r.upper - view.lower) * perStep, width)) | 0;
    let top = Math.round(Math.max((view.to - r.to) * perByte, 0)) | 0;
    let bottom = Math.round(Math.min((view.to - r.from) * perByte, height)) | 0;
    const isFlat = top === bottom, isThin = left === right;
    if (isFlat) bottom = (top = Math.min(top, height - 1)) + 1;
    if (isThin) right = (left = Math.min(left, width - 1)) + 1;
    if (isFlat && (rows[top] += right - left) > 2 * width) continue;
    if (isThin && (columns[left] += bottom - top) > 2 * height) continue;
    if (right - left >= edged && bottom - top >= edged) { right--; top++; }
    const ink = inks[r.item.tone * 3 + (r.fill === HELD ? 2 : r.item.index & 1)];
    for (let row = top * width; row < bottom * width; row += width) {
      if (right - left > 24) pixels.fill(ink, row + left, row + right);
      else for (let at = row + left; at < row + right; at++) pixels[at] = ink;
    }
  }
}

function drawPixels(pen, rectangles) {
  const width = Math.max(Math.round((box.right - box.left) * box.scale), 1);
  const height = Math.max(Math.round((box.bottom - box.top) * box.scale), 1);
  if (raster?.width !== width || raster.height !== height) {
    const image = new ImageData(width, height);
    raster = { width, height, image, pixels: new Uint32Array(image.data.buffer) };
  }
  const inks = Uint32Array.from(tones.flatMap(({ colour }) => [pixelOf(colour), pixelOf(colour, 0.86), pixelOf(colour, 0.25)]));
  raster.pixels.fill(pixelOf(colours.well));
  if (view.matches) rasterize(rectangles.filter(isFaded), inks.map(() => pixelOf(colours.faded)));
  rasterize(view.matches ? rectangles.filter((r) => !isFaded(r)) : rectangles, inks);
  pen.putImageData(raster.image, Math.round(box.left * box.scale), Math.round(box.top * box.scale));

  const tall = bytesAt(0) - bytesAt(15), wide = stepAt(40) - stepAt(0);
  for (const r of rectangles) {
    if (r.to - r.from >= tall && r.upper - r.lower >= wide) drawLabel(pen, r, boundsOf(r));
  }
}

function drawMap(pen) {
  const rectangles = view.space.rectangles.filter(isInView);
  within(pen, box.top, box.bottom, () => {
    if (rectangles.length > MAX_SHAPES) {
      drawPixels(pen, rectangles);
      return;
    }
    pen.fillStyle = colours.well;
    pen.fillRect(box.left, box.top, box.right - box.left, box.bottom - box.top);
    for (const r of rectangles) if (isFaded(r)) drawShape(pen, r);
    for (const r of rectangles) if (!isFaded(r)) drawShape(pen, r);
  });
}

/* The topmost item under a point, or else one within two pixels. A search's matches are on top. */
function itemAt(x, y) {
  const step = stepAt(x), bytes = bytesAt(y);
  const across = stepAt(x + 2) - step, up = bytesAt(y - 2) - bytes;
  let best = null, bestRank = 0;
  for (const r of view.space.rectangles) {
    if (r.lower > step + across || r.upper <= step - across || r.from > bytes + up || r.to <= bytes - up) continue;
    const isUnder = r.lower <= step && step < r.upper && r.from <= bytes && bytes < r.to;
    const rank = (isUnder ? 2 : 1) + (isFaded(r) ? 0 : 2);
    if (rank >= bestRank) [best, bestRank] = [r.item, rank];
  }
  return best;
}
