"use strict";
// The board: the level, its map, and the marks on it.

const LOCK_PATH = "M.22.44h.08V.34a.2.2 0 0 1 .4 0v.1h.08v.42H.22zM.4.44h.2V.34a.1.1 0 0 0-.2 0z";
const FAULT_PATH = "M.43.2h.14v.38H.43zM.43.66h.14V.8H.43z";
const INKS = { fault: "#e0312b", route: "#1f5fd6", lock: "#3a3d4d", pointed: "#5b45d6", offer: "#14804a", ghost: "#1d1f29", grid: "rgb(60 50 20 / 10%)" };
const LEAST_SCALE = { forecast: 0.2, "action-based": 0.05, "reward-based": 1 }; // A weaker map is drawn faint.

function drawBoard() {
  const { tiles, locks } = work.level;
  const [rows, columns] = work.size;
  const position = setup.hasCursor ? agentCell() : null;
  const offered = offeredChanges();
  const shown = offered.length ? {} : shownMap();
  const layers = shown.map ? [{ sign: 1, scale: shown.map.reduce((a, b) => Math.max(a, b), LEAST_SCALE[view.map]) }] : [];
  const isBoxed = ([row, column]) => strength(shown.map[row * columns + column], layers[0], setup.look) >= setup.look.faintest;
  const marks = { position, layers, map: shown.map, unseen: shown.unseen, insets: shown.insets?.filter(isBoxed) };
  $("frame").style.setProperty("--ratio", columns / rows);
  numberAxis($("rows"), rows);
  numberAxis($("columns"), columns);
  const small = sheetFor($("board"), columns);
  drawGround(small, tiles);
  const context = drawLevel($("board"), small, setup.look, { tiles: [], rows, columns, ...marks });
  const keys = [
    ...mapKeys(marks),
    ...drawRoute(context, report?.route ?? []),
    ...drawFaults(context, report?.checks ?? []),
    ...drawDependence(context, shown.parts ?? []),
    ...drawOffers(context, offered),
  ];
  for (const cell of locks) drawBadge(context, Math.floor(cell / columns), (cell % columns) + 0.02, INKS.lock, LOCK_PATH);
  for (const [row, column] of hints.pointed ?? []) outline(context, column + 0.06, row + 0.06, 0.88, INKS.pointed, 0.12);
  if (hints.ghost) drawGhost(context, hints.ghost);
  const legend = element("div", { id: "legend", className: "legend" }, ...keys);
  if (!legend.isEqualNode($("legend"))) $("legend").replaceWith(legend); // Else the page is laid out again for nothing.
  const caption = shown.map ? capital(setup.maps.find(({ name }) => name === view.map).caption) : "";
  $("caption").textContent = isSurveyed() && late.has("survey") ? "Working out the map…" : `${caption} ${shown.note ?? ""}`;
}

/** The answer that holds the chosen map, as far as there is one. */
function shownMap() {
  if (view.map === "forecast") return analysis ?? {};
  return survey?.shown === view.map ? survey : {};
}

function mapKeys({ position, layers, map, unseen, insets }) {
  const keys = levelLegend(layers, setup.look, { agent: position, unseen: unseen?.includes(true) });
  if (!map) return keys;
  const { scale } = layers[0];
  keys[0].lastChild.textContent = view.map === "reward-based" ? `${short(scale)} points` : percent(scale);
  const inset = legendKey("inset", `color:${rgb(setup.look.ramps[1].at(-1))}`, "the new tile");
  return insets?.length ? keys.toSpliced(1, 0, inset) : keys;
}

const smallSheets = new WeakMap();

/** The tiles at about the size at which they are drawn. Shrinking each one anew would take most of a redraw. */
function sheetFor(canvas, columns) {
  const side = Math.max(24, Math.ceil((canvas.clientWidth * devicePixelRatio) / columns) + 2);
  if (side >= sheet.height) return sheet;
  if (smallSheets.get(sheet)?.height !== side) {
    const small = element("canvas", { width: (sheet.width / sheet.height) * side, height: side });
    Object.assign(small.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(sheet, 0, 0, small.width, side);
    smallSheets.set(sheet, small);
  }
  return smallSheets.get(sheet);
}

/** Sentences count rows and columns from 1. A long axis shows every fifth or tenth. */
function numberAxis(axis, count) {
  if (axis.children.length === count) return;
  const every = [1, 5, 10].find((step) => count / step <= 24);
  const label = (number) => (number === 1 || number % every === 0 ? String(number) : "");
  axis.replaceChildren(...Array.from({ length: count }, (_, i) => element("span", {}, label(i + 1))));
}

function drawTile(context, tile, y, x, size) {
  const side = sheet.height;
  context.drawImage(sheet, tile * side, 0, side, side, x, y, size, size);
}

let ground = {}; // What the canvas under the board shows.

/** The tiles have a canvas of their own, on which only those that changed are drawn again. */
function drawGround(small, tiles) {
  const [canvas, [rows, columns]] = [$("ground"), work.size];
  const frame = String([rows, columns, canvas.clientWidth, devicePixelRatio]);
  if (ground.small !== small || ground.frame !== frame) {
    sharpContext(canvas);
    ground = { small, frame, tiles: [] };
  }
  const context = canvas.getContext("2d");
  context.resetTransform();
  context.fillStyle = INKS.grid;
  const edge = (number) => Math.round((number * canvas.width) / columns); // Whole pixels, so that no tile blurs into the next.
  const side = small.height;
  for (const { row, column, tile } of differences(tiles, ground.tiles)) {
    const [x, y, width, height] = [edge(column), edge(row), edge(column + 1) - edge(column), edge(row + 1) - edge(row)];
    context.drawImage(small, tile * side + 1, 1, side - 2, side - 2, x, y, width, height);
    context.fillRect(x, y, width, 1);
    context.fillRect(x, y, 1, height);
  }
  ground.tiles = tiles;
}

// Each of the next four draws one kind of mark, and returns its keys for the legend.

function drawRoute(context, cells) {
  context.save();
  context.beginPath();
  for (const [row, column] of cells) context.lineTo(column + 0.5, row + 0.5);
  context.setLineDash([0.001, 0.199]);
  Object.assign(context, { strokeStyle: INKS.route, lineWidth: 0.09, lineCap: "round" }).stroke();
  context.restore();
  return cells.length ? [legendKey("ring", `color:${INKS.route};border-style:dotted`, "the path")] : [];
}

function drawFaults(context, checks) {
  const blamed = (blame) => checks.filter((check) => !check.met && check.blame === blame).flatMap((check) => check.cells);
  const [faulty, apart] = [blamed("each"), blamed("area")];
  for (const [row, column] of faulty) drawBadge(context, row, column + 0.62, INKS.fault, FAULT_PATH);
  for (const [row, column] of apart) drawDot(context, row + 0.84, column + 0.16, 0.06, INKS.fault);
  const key = (cells, scale, words) => (cells.length ? [legendKey("", `background:${INKS.fault};border-radius:50%;scale:${scale}`, words)] : []);
  return [...key(faulty, 1.1, "at fault"), ...key(apart, 0.55, "cut off")];
}

function drawDependence(context, cells) {
  context.setLineDash([0.16, 0.1]);
  for (const [row, column] of cells) outline(context, column + 0.05, row + 0.05, 0.9, INKS.pointed, 0.07);
  context.setLineDash([]);
  return cells.length ? [legendKey("", `border:2px dashed ${INKS.pointed}`, "what it depends on")] : [];
}

function drawOffers(context, changes) {
  for (const { row, column, tile } of changes) {
    drawTile(context, tile, row + 0.34, column + 0.34, 0.6);
    outline(context, column + 0.34, row + 0.34, 0.6, INKS.offer, 0.04);
    outline(context, column + 0.04, row + 0.04, 0.92, INKS.offer, 0.08);
  }
  return changes.length ? [legendKey("", `border:2px solid ${INKS.offer}`, "a suggested change, with the new tile in its corner: click to accept")] : [];
}

function drawDot(context, y, x, radius, colour) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(context, { fillStyle: colour }).fill();
}

function drawBadge(context, y, x, colour, path) {
  context.save();
  context.transform(0.36, 0, 0, 0.36, x, y + 0.02);
  drawDot(context, 0.5, 0.5, 0.58, "#fff"); // A designer's tile may have the very same colour.
  drawDot(context, 0.5, 0.5, 0.5, colour);
  Object.assign(context, { fillStyle: "#fff" }).fill(new Path2D(path), "evenodd");
  context.restore();
}

function drawGhost(context, [row, column]) {
  context.globalAlpha = 0.7;
  if (Number.isInteger(tool) && !offeredAt(row, column)) drawTile(context, tool, row, column, 1);
  outline(context, column + 0.03, row + 0.03, 0.94, INKS.ghost, 0.04);
  context.globalAlpha = 1;
}

/** A small picture of a level. The canvas must be on the page already. */
function drawThumbnail(canvas, tiles) {
  const [rows, columns] = [tiles.length, tiles[0].length];
  canvas.style.aspectRatio = columns / rows;
  canvas.style.setProperty("--ratio", columns / rows);
  return drawLevel(canvas, sheetFor(canvas, columns), setup.look, { tiles: tiles.flat(), rows, columns });
}
