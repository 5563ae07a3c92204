/* The search and the table. Only the rows in sight exist. */
const ROW_HEIGHT = 28;
const ROWS_IN_SIGHT = 19;
const MAX_SHEET = 8e6; /* pixels, which every browser can scroll */

const lifeCell = (item) => element("span", "life", styled(element("i"),
  { left: percent(item.lower, horizon), width: percent(item.upper - item.lower, horizon), background: tones[item.tone].colour }));

/* Runs of digits compare as numbers. */
const naturally = (text) => text.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(20, "0"));
const textColumn = (title, width, text) => ({ title, width, text, key: (item) => naturally(text(item)) });
const numberColumn = (title, width, key, text) => ({ title, width, key: (item) => Number(key(item)), text, isNumber: true });

const columns = [
  { ...textColumn("Name", "minmax(0, 4fr)", (item) => item.name), cell: nameCell },
  new Set(items.map((item) => item.kind)).size > 1 && textColumn("Kind", "76px", (item) => item.kind),
  items[0]?.type && textColumn("Type", "minmax(0, 1.5fr)", (item) => item.type),
  { ...numberColumn("Size", "88px", (item) => item.size, (item) => sizeText(item.size)), descends: true },
  lanes.length > 1 && textColumn("Buffer", "72px", (item) => item.lane ? item.lane.name || "host" : ""),
  numberColumn("Offset", "112px", (item) => isPlaced(item) ? item.offset : -1, (item) => isPlaced(item) ? countText(item.offset) : ""),
  ...[["First", "lower", 0], ["Last", "upper", -1]].map(([title, field, more]) =>
    numberColumn(title, `${Math.max(stepText(0).length, stepText(scene.horizon).length, 6) + 1}ch`,
      (item) => item[field], (item) => isEverLive(item) ? stepText(item[field], more) : "")),
  { title: "Lifetime", width: "minmax(0, 1.5fr)", key: (item) => item.upper - item.lower, cell: lifeCell, descends: true },
].filter(Boolean);

/* At first the arena leads, with its largest. */
const placeOf = (item) => item.lane ? spaces.indexOf(item.lane.space) : spaces.length;
const table = { sorted: [...items].sort((a, b) => placeOf(a) - placeOf(b) || b.size - a.size), rows: items, column: null, descending: false, visited: -1 };

function sortBy(column) {
  table.descending = table.column === column ? !table.descending : Boolean(column.descends);
  table.column = column;
  const keys = column.keys ??= items.map(column.key), sign = table.descending ? -1 : 1;
  table.sorted = [...items].sort((a, b) => keys[a.index] < keys[b.index] ? -sign : keys[a.index] > keys[b.index] ? sign : 0);
  for (const each of columns) each.head.removeAttribute("aria-sort");
  column.head.setAttribute("aria-sort", table.descending ? "descending" : "ascending");
  listRows();
}

/* Every word must be somewhere in the name, kind, type, detail or operator. */
function search() {
  const words = byId("search").value.toLowerCase().split(" ").filter(Boolean);
  const matches = (item) => {
    item.words ??= [item.name, steps.length > 0 ? item.kind : "", item.type, item.detail, steps[item.maker]?.op].join("\n").toLowerCase();
    return words.every((word) => item.words.includes(word));
  };
  view.matches = words.length > 0 ? items.map(matches) : null;
  byId("found").textContent = view.matches ? `${countText(view.matches.filter(Boolean).length)} found` : "";
  listRows();
  drawPlot();
  drawOverlay();
}

function listRows() {
  const atPeak = byId("at-peak").checked && new Set(holders);
  table.rows = table.sorted.filter((item) => (!view.matches || view.matches[item.index]) && (!atPeak || atPeak.has(item)));
  table.visited = -1;
  byId("table-title").textContent = (table.rows.length < items.length ? `${countText(table.rows.length)} of ` : "") + plural(items.length, scene.noun);
  byId("table").setAttribute("aria-rowcount", table.rows.length + 1);
  byId("sheet").style.height = `${Math.min((table.rows.length + 1) * ROW_HEIGHT, MAX_SHEET)}px`;
  byId("table").scrollTop = 0;
  drawRows();
}

/* The pixels of rows that go by for one of the scroll bar. */
function gearing() {
  const { scrollHeight, clientHeight } = byId("table");
  return scrollHeight > clientHeight ? ((table.rows.length + 1) * ROW_HEIGHT - clientHeight) / (scrollHeight - clientHeight) : 1;
}

function rowOf(item) {
  const cells = columns.map((column) => column.cell?.(item) ?? element("span", column.isNumber ? "number" : "name plain", column.text(item)));
  const row = element("div", item === view.chosen ? "row chosen" : "row", ...cells);
  for (const cell of cells) cell.setAttribute("role", "cell");
  row.setAttribute("role", "row");
  return linkTo(row, () => item);
}

function drawRows() {
  const top = byId("table").scrollTop * gearing();
  const first = Math.floor(top / ROW_HEIGHT);
  byId("rows").replaceChildren(...table.rows.slice(first, first + ROWS_IN_SIGHT).map(rowOf));
  byId("rows").style.transform = `translateY(${first * ROW_HEIGHT - top}px)`;
}

function scrollToRow(item) {
  const at = table.rows.indexOf(item);
  if (at >= 0) byId("table").scrollTop = Math.max(at - 4, 0) * ROW_HEIGHT / gearing();
}

function fillTable() {
  byId("table").style.setProperty("--columns", columns.map((column) => column.width).join(" "));
  for (const column of columns) {
    column.head = element("span", column.isNumber ? "number" : "", element("button", "", column.title));
    column.head.setAttribute("role", "columnheader");
    column.head.onclick = () => sortBy(column);
    byId("columns").append(column.head);
  }
  byId("table").onscroll = () => schedule(drawRows);
  byId("at-peak").onchange = listRows;
  byId("search").oninput = () => schedule(search);
  byId("search").onkeydown = (event) => {
    if (event.key !== "Enter" || !view.matches || table.rows.length === 0) return;
    showItem(table.rows[++table.visited % table.rows.length]);
    scrollToRow(view.chosen);
  };
  listRows();
}
