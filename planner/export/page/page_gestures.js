/* The wheel, dragging and the keys. */
let drag = null;

function pointOf(event) {
  const plot = byId("plot").getBoundingClientRect();
  return { x: event.clientX - plot.left, y: event.clientY - plot.top };
}

/* With all in view there is nothing to zoom out to, so the wheel scrolls the page. */
function onWheel(event) {
  const { x, y } = view.pointer = pointOf(event);
  const turn = (event.deltaY || event.deltaX) * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
  const factor = Math.exp(clamp(turn, -400, 400) / 400);
  const overSteps = x >= box.left && !event.altKey;
  const overBytes = y >= box.top && y < box.bottom && !event.shiftKey;
  const isWhole = (!overSteps || view.upper - view.lower >= horizon) && (!overBytes || view.to - view.from >= view.space.extent);
  if (factor > 1 && isWhole && !event.ctrlKey) return;
  event.preventDefault();
  zoom(x, y, overSteps ? factor : 1, overBytes ? factor : 1);
}

function onPointerDown(event) {
  if (event.button !== 0) return;
  view.pointer = pointOf(event);
  drag = { ...view.pointer, moved: false };
  view.frame = event.shiftKey ? view.pointer : null;
  byId("plot").setPointerCapture(event.pointerId);
}

function onPointerMove(event) {
  const at = view.pointer = pointOf(event);
  if (drag && (drag.moved || Math.hypot(at.x - drag.x, at.y - drag.y) > 3)) {
    if (!view.frame) {
      pan(at.x - drag.x, at.y - drag.y);
      view.pointer = null;
      byId("plot").classList.add("dragged");
    }
    drag = { ...at, moved: true };
  }
  schedule(drawOverlay);
}

function endDrag() {
  drag = view.frame = null;
  byId("plot").classList.remove("dragged");
  schedule(drawOverlay);
}

function onPointerUp(event) {
  const at = pointOf(event), from = view.frame;
  if (drag?.moved && from) {
    const [lower, upper] = [stepAt(from.x), stepAt(at.x)].sort((a, b) => a - b);
    const [low, high] = [bytesAt(from.y), bytesAt(at.y)].sort((a, b) => a - b);
    show(lower, upper, ...(from.y >= box.top && from.y < box.bottom ? [low, high] : [view.from, view.to]));
  } else if (drag && !drag.moved) {
    choose(at.x >= box.left && at.y >= box.top && at.y < box.bottom ? itemAt(at.x, at.y) : null);
    scrollToRow(view.chosen);
  }
  endDrag();
}

function onKey(event) {
  const anywhere = { "/": () => byId("search").focus(), "+": () => zoomMiddle(0.5), "=": () => zoomMiddle(0.5), "-": () => zoomMiddle(2), 0: showAll };
  const inPlot = { ArrowLeft: () => pan(80, 0), ArrowRight: () => pan(-80, 0), ArrowUp: () => pan(0, 60), ArrowDown: () => pan(0, -60), Escape: () => choose(null) };
  const action = anywhere[event.key] ?? (event.target === byId("plot") && inPlot[event.key]);
  if (!action || event.target === byId("search") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
}

function listen() {
  const plot = byId("plot");
  plot.addEventListener("wheel", onWheel, { passive: false });
  Object.assign(plot, { onpointerdown: onPointerDown, onpointermove: onPointerMove, onpointerup: onPointerUp, onpointercancel: endDrag, ondblclick: showAll });
  plot.onpointerleave = window.onscroll = () => {
    if (!drag) view.pointer = null;
    schedule(drawOverlay);
  };
  document.onkeydown = onKey;
  byId("zoom-in").onclick = () => zoomMiddle(0.5);
  byId("zoom-out").onclick = () => zoomMiddle(2);
  byId("zoom-peak").onclick = showPeak;
  byId("zoom-all").onclick = showAll;
}
