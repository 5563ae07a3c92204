/* The theme, and the start. */
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  const style = getComputedStyle(document.body);
  for (const name of ["well", "line", "ink", "dim", "faded", "accent", "bound", "height", "budget"]) {
    colours[name] = style.getPropertyValue(`--${name}`).trim();
  }
  colours.font = style.fontFamily;
  schedule(drawPlot, drawOverlay);
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
byId("theme").onclick = () => setTheme(document.documentElement.dataset.theme !== "dark");
setTheme(prefersDark.matches);
fillHeading();
fillPeak();
fillSavings();
fillTable();
showSpace(spaces[0]);
measure();
new ResizeObserver(measure).observe(byId("plot"));
listen();
