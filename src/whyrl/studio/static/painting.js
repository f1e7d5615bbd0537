"use strict";
// The palette, and what the pointer and the keyboard do on the board.

const hints = { ghost: null, pointed: null }; // The cell under the pointer, and the cells of a line of the checklist.
let tool; // A tile's id, "agent" or "lock".
let stroke = null; // While the button is down.

function buildPalette() {
  const { names, sheet: url } = setup.art;
  const sprite = (tile) => `background-image:url(${url});background-position:${(100 * tile) / (names.length - 1)}% 0`;
  const tools = names.map((name, tile) => ({ id: tile, name, title: `Paint ${name}`, icon: { style: sprite(tile) } }));
  if (setup.hasCursor) {
    tools.push({ id: "agent", name: "agent", title: "Move the agent", icon: { className: "agent", style: `color:${setup.look.agent}` } });
  }
  const svg = `<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 1 1'><path fill-rule='evenodd' d='${LOCK_PATH}'/></svg>`;
  const padlock = { className: "lock", style: `mask:url("data:image/svg+xml,${svg}")` };
  tools.push({ id: "lock", name: "lock", title: "Lock tiles, so that the agent and suggestions leave them alone", icon: padlock });
  const buttons = tools.map(({ id, name, title, icon }) => {
    const button = element("button", { title }, element("i", icon), capital(name));
    button.onclick = () => {
      press(buttons, button);
      tool = id;
    };
    return button;
  });
  $("palette").replaceChildren(...buttons);
  buttons[1].click();
}

/** Where the agent stands. On a level that came without a place for it, that is the middle. */
function agentCell() {
  return work.entry.position ?? work.size.map((side) => Math.floor(side / 2));
}

/** Use the tool in hand on a cell. A whole stroke is one undo. Returns whether anything changed. */
function useTool([row, column]) {
  const { tiles, locks } = work.level;
  const cell = row * work.size[1] + column;
  stroke.locking ??= !locks.includes(cell);
  const needless = { agent: String(agentCell()) === String([row, column]), lock: locks.includes(cell) === stroke.locking };
  if (needless[tool] ?? tiles[row][column] === tool) return false;
  if (!stroke.remembered) work.remember();
  stroke.remembered = true;
  if (tool === "lock") work.set({ locks: stroke.locking ? [...locks, cell] : locks.filter((other) => other !== cell) });
  else if (tool === "agent") work.edit({ position: [row, column] });
  else work.edit({ tiles: withTile(tiles, row, column, tool) });
  return true;
}

/** The cells after `from` on the way to `to`. A quick pointer skips some, and a wall must have no gaps. */
function cellsBetween(from, to) {
  const count = Math.max(Math.abs(to[0] - from[0]), Math.abs(to[1] - from[1]));
  return Array.from({ length: count }, (_, i) => from.map((start, axis) => Math.round(start + ((to[axis] - start) * (i + 1)) / count)));
}

function strokeTo(cell) {
  const cells = stroke.last ? cellsBetween(stroke.last, cell) : [cell];
  stroke.last = cell;
  if (!cells.map(useTool).includes(true)) return;
  stopRun();
  update();
}

function beginStroke(cell) {
  if (offeredAt(...cell)) return acceptChanges([offeredAt(...cell)]);
  stroke = {};
  strokeTo(cell);
}

const showWhatIf = oneAtATime(async () => {
  const [ghost, now] = [hints.ghost, work.now];
  if (!ghost || stroke || isRunning() || !report || !Number.isInteger(tool)) return;
  const [row, column] = ghost;
  if (work.level.tiles[row][column] === tool || offeredAt(row, column)) return;
  const level = { ...work.level, tiles: withTile(work.level.tiles, row, column, tool) };
  const after = await ask("preview", { level }).catch(() => null); // A tip is not worth an error.
  if (after && report && hints.ghost === ghost && work.now === now && !stroke) showTip(hints.place, whatIf(after));
});

/** What painting the tile in hand would change, in a few lines. */
function whatIf(after) {
  const before = report.checks;
  const changed = after.checks.filter((check, i) => check.measured && check.sentence !== before[i]?.sentence);
  const lines = changed.slice(0, 3).map((check) => `${check.met ? "✓" : "✗"} ${check.sentence}`);
  if (!changed.length) lines.push("The checklist stays the same.");
  if (after.moves.length && after.checks.some((check) => !check.met)) lines.push(after.sentence.split(". ")[0].replace(/\.?$/, "."));
  return [`With ${setup.art.names[tool]} here:`, ...lines].join("\n");
}

/** `place` is where on the screen the tip goes. */
function hover(cell, place) {
  if (String(hints.ghost) === String(cell)) return;
  Object.assign(hints, { ghost: cell, place });
  showTip(place, "");
  drawBoard();
  showWhatIf();
}

/** For when the board changes its size or its game under the pointer. */
function dropPointer() {
  Object.assign(hints, { ghost: null, pointed: null });
  stroke = null;
  showTip(null, "");
}

function connectBoard() {
  const board = $("board");
  board.onpointerdown = (event) => {
    if (event.button) return;
    showTip(event, "");
    board.setPointerCapture(event.pointerId);
    beginStroke(cellAt(event, ...work.size));
  };
  board.onpointermove = (event) => {
    const cell = cellAt(event, ...work.size);
    if (stroke) strokeTo(cell);
    hover(cell, event);
  };
  board.onpointerup = board.onpointercancel = () => (stroke = null);
  board.onpointerleave = () => {
    dropPointer();
    drawBoard();
  };
  board.onkeydown = (event) => {
    const cell = hints.ghost ?? [0, 0];
    if (event.key === "Enter") {
      beginStroke(cell);
      stroke = null;
    }
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    const box = board.getBoundingClientRect();
    const next = cell.map((at, axis) => Math.max(0, Math.min(work.size[axis] - 1, at + move[axis])));
    hover(next, { clientX: box.left, clientY: box.bottom });
  };
}
