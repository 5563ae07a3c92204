/* The text around the plot. */
const MAX_HOLDERS = 6;

const percent = (part, whole) => `${100 * Number(part) / Math.max(Number(whole), 1)}%`;
const bar = (className, part, whole, background = "") => styled(element("i", className), { width: percent(part, whole), background });

function nameCell(item) {
  const cell = element("span", "name", swatch(item.tone), item.name);
  cell.title = item.name;
  return cell;
}

function fillHeading() {
  byId("title").textContent = document.title;
  byId("subtitle").textContent = scene.subtitle;
  byId("figures").append(...scene.figures.map(([label, value, remark]) =>
    element("div", "", element("dt", "", label), element("dd", "", element("b", "", value), element("small", "", remark)))));
  byId("levels").append(element("li", "", element("span", "stroke"), "live in the arena"), ...levels.map((level) =>
    element("li", "", element("span", `stroke ${level.style}`), `${level.label} `, element("b", "", sizeText(level.bytes)), isOnScale(level) ? "" : " (far above)")));
  byId("notes-card").hidden = scene.notes.length === 0;
  for (const [note] of scene.notes) byId("notes").append(element("li", "", note));
}

/* The buttons for the spaces, and the legend of the one that is shown. */
function fillSpaces() {
  for (const space of spaces.filter((each) => each === spaces[0] || each.rectangles.length > 0)) {
    space.button ??= byId("spaces").appendChild(element("button", "", space.name, element("small", "", sizeText(space.bytes))));
    space.button.setAttribute("aria-pressed", space === view.space);
    space.button.onclick = () => showSpace(space);
  }
  const all = view.space.rectangles;
  const used = new Set(all.map((r) => tones[r.item.tone].label ? r.item.tone : ACTIVATION));
  byId("legend").replaceChildren(
    ...[...used].sort((a, b) => a - b).map((tone) => element("li", "", swatch(tone), tones[tone].label)),
    ...(all.some((r) => r.fill === STRIDED) ? [element("li", "", element("span", "swatch striped"), "strided")] : []));
}

function fillPeak() {
  const step = steps[peakStep];
  byId("peak").textContent = holders.length === 0 ? "Nothing is live." :
    `${sizeText(scene.peakBytes)} at step ${stepText(scene.peakStep)}${step ? `, ${step.name} (${step.op})` : ""}, held by ${plural(holders.length, scene.noun)}.`;
  byId("holders").append(...holders.slice(0, MAX_HOLDERS).map((item) => linkTo(element("li", "",
    nameCell(item),
    element("span", "track", bar("", item.size, holders[0].size, tones[item.tone].colour)),
    element("span", "number", sizeText(item.size)),
    element("span", "number plain", `${Math.min(parseFloat(percent(item.size, scene.peakBytes)), 100).toFixed(1)}%`)), () => item)));
  Object.assign(byId("all-holders"), { textContent: `List all ${countText(holders.length)}`, hidden: holders.length <= MAX_HOLDERS });
  byId("all-holders").onclick = () => {
    byId("at-peak").checked = true;
    listRows();
    byId("table").scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
}

function fillSavings() {
  const most = Math.max(...scene.savings.map(([, bytes]) => Number(bytes)));
  scene.savings.forEach(([pass, bytes, isOff], at) => {
    const saved = at > 0 ? Number(scene.savings[at - 1][1]) - Number(bytes) : 0;
    const change = at === 0 ? "" : isOff ? "turned off" : saved === 0 ? "no change" : (saved > 0 ? "\u2212" : "+") + sizeText(Math.abs(saved));
    byId("savings").append(element("li", "",
      element("span", "name", pass),
      element("span", "track", bar("", bytes, most), ...(saved > 0 ? [bar("saved", saved, most)] : [])),
      element("span", "number", sizeText(bytes)),
      element("span", `number ${saved > 0 ? "gain" : "plain"}`, change)));
  });
}
