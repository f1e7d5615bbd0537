"use strict";
// The studio's controls.

const RUN_PAUSE = { moving: 45, changing: 260 }; // Milliseconds.
const hints = { ghost: null, pointed: null };
let setup, sheet, work, analysis, tool, stroke;
let running = false;
let newest = 0;

async function ask(what, data = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(data) };
  const response = await fetch(`api/${what}`, request).catch(() => {
    throw new Error("The studio has stopped. Start it again with “whyrl studio”; your work is kept.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const question = (level = work.level) => ({ level, criteria: work.criteria });
const redraw = () => drawBoard(setup, sheet, work, analysis, hints);
const finished = () => analysis.checks.every((check) => check.met);

function say(text, className = "soft") {
  Object.assign($("status"), { textContent: text, className: `small ${className}` });
}

/** Store and show the work as it now stands. An answer that a later change has overtaken is dropped. */
async function update() {
  const ticket = ++newest;
  const { run, at } = work.now;
  delete document.body.dataset.ready;
  $("error").hidden = true;
  $("undo").disabled = !work.done.length;
  $("redo").disabled = !work.undone.length;
  Object.assign($("scrub"), { max: run.length - 1, value: at, disabled: run.length < 2 });
  $("counter").textContent = `Step ${at} of ${run.length - 1}`;
  const [answer] = await Promise.all([ask("analyse", question()), (async () => work.store())().catch(showError)]);
  if (ticket !== newest) return;
  analysis = answer;
  showAnalysis(analysis, (cells) => ((hints.pointed = cells), redraw()));
  redraw();
  if (at < run.length - 1) say("You are looking back. Paint or step from here to branch; Undo brings the old run back.");
  else if (finished()) say("This level meets every criterion.", "done");
  else say(work.entry.words ? `Last move: ${work.entry.words}.` : "Paint tiles, or let the agent work on the level.");
  document.body.dataset.ready = "";
}

function showError(error) {
  setRunning(false);
  Object.assign($("error"), { textContent: error.message, hidden: false });
}

/** A handler for a change that the designer makes. */
const changing = (change) => async (event) => {
  setRunning(false);
  await change(event);
  await update();
};

/** One move. Returns whether it makes sense to go on. */
async function stepAgent() {
  if (work.now.at >= setup.mostSteps) throw new Error(`A run has at most ${setup.mostSteps} steps. Save the level and open it to go on.`);
  const [before, { greedy }] = [work.now, work];
  const entry = await ask("step", { ...question(), greedy });
  if (work.now !== before) return false;
  work.advance({ ...entry, greedy });
  await update();
  const stuck = work.stuck(setup.representation);
  if (stuck) say(stuck, "stuck");
  return !stuck && !(finished() && (setup.game !== "binary" || "path-length" in work.criteria));
}

function setRunning(on) {
  running = on && Symbol();
  $("run").textContent = on ? "Stop" : "Run";
}

async function run() {
  setRunning(!running);
  const mine = running;
  if (mine) work.remember();
  while (mine && running === mine) {
    if (!(await stepAgent())) return setRunning(false);
    await new Promise((done) => setTimeout(done, work.entry.changed ? RUN_PAUSE.changing : RUN_PAUSE.moving));
  }
}

function painted(row, column) {
  return work.level.tiles.map((tiles, r) => tiles.map((tile, c) => (r === row && c === column ? tool : tile)));
}

/** Use the tool in hand on a cell. A whole stroke is one undo. */
function apply(row, column) {
  const { tiles, position, locks } = work.level;
  const cell = row * tiles[0].length + column;
  stroke.locking ??= !locks.includes(cell);
  const already = { agent: String(position) === String([row, column]), lock: locks.includes(cell) === stroke.locking };
  if (already[tool] ?? tiles[row][column] === tool) return;
  setRunning(false);
  if (!stroke.remembered) work.remember();
  stroke.remembered = true;
  if (tool === "lock") work.now = { ...work.now, locks: stroke.locking ? [...locks, cell] : locks.filter((other) => other !== cell) };
  else work.edit(tool === "agent" ? { position: [row, column] } : { tiles: painted(row, column) });
  update();
}

async function hover(row, column, event) {
  if (hints.ghost?.row === row && hints.ghost.column === column) return;
  const ghost = (hints.ghost = { row, column, tool });
  redraw();
  showTip(event, "");
  if (stroke || running || !Number.isInteger(tool) || work.level.tiles[row][column] === tool) return;
  const before = analysis;
  const after = await ask("preview", question({ ...work.level, tiles: painted(row, column) }));
  if (hints.ghost === ghost && analysis === before && !stroke) showTip(event, whatIf(setup.art.names[tool], before, after));
}

function connectBoard() {
  const board = $("board");
  const size = () => [work.level.tiles.length, work.level.tiles[0].length];
  board.onpointerdown = (event) => {
    if (event.button) return;
    stroke = {};
    showTip(event, "");
    board.setPointerCapture(event.pointerId);
    apply(...cellAt(event, ...size()));
  };
  board.onpointermove = (event) => {
    const cell = cellAt(event, ...size());
    if (stroke) apply(...cell);
    hover(...cell, event);
  };
  board.onpointerup = board.onpointercancel = () => (stroke = null);
  board.onpointerleave = (event) => ((hints.ghost = null), showTip(event, ""), redraw());
  board.onkeydown = (event) => {
    const { row = 0, column = 0 } = hints.ghost ?? {};
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (event.key === "Enter") ((stroke = {}), apply(row, column), (stroke = null));
    if (!move) return;
    event.preventDefault();
    const box = board.getBoundingClientRect();
    hover(...[row, column].map((at, i) => Math.max(0, Math.min(size()[i] - 1, at + move[i]))), { clientX: box.left, clientY: box.bottom });
  };
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function connectFiles() {
  $("open").onclick = () => $("file").click();
  $("file").onchange = changing(async () => {
    const [file] = $("file").files;
    const text = await file.slice(0, 2 ** 20).text();
    $("file").value = "";
    if (file.size > 2 ** 20) throw new Error(`${file.name} is over 1 MiB, which is too big to be a level.`);
    work.restart(await ask("open", { text }));
  });
  $("save").onchange = async () => {
    const format = $("save").value;
    $("save").value = "";
    download(`level.${format}`, (await ask("save", { ...question(), format })).text);
  };
  $("export").onclick = async () => {
    const run = work.now.run.map(({ tiles, position }, i, all) => ({ tiles, position, action: all[i + 1]?.action }));
    download("run.html", (await ask("export", { run, criteria: work.criteria })).text);
  };
}

function connectControls() {
  const showCriteria = () => buildCriteria(setup, work.criteria, (name, range) => ((work.criteria[name] = range), update()));
  $("random").onclick = changing(async () => work.restart(await ask("random")));
  $("clear").onclick = changing(() => work.restart({ tiles: work.level.tiles.map((row) => row.map(() => 0)), position: work.level.position }));
  $("undo").onclick = changing(() => work.undo());
  $("redo").onclick = changing(() => work.redo());
  $("scrub").oninput = changing(() => (work.now = { ...work.now, at: Number($("scrub").value) }));
  $("reset").onclick = changing(() => ((work.criteria = {}), showCriteria()));
  $("greedy").onchange = () => ((work.greedy = $("greedy").checked), work.store());
  $("greedy").checked = work.greedy;
  $("step").onclick = () => (setRunning(false), work.remember(), stepAgent());
  $("run").onclick = run;
  $("error").onclick = () => ($("error").hidden = true);
  for (const button of $("maps").children) {
    button.onclick = () => (press($("maps").children, button), (work.map = button.value), work.store(), redraw());
    button.ariaPressed = button.value === work.map;
  }
  addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey) || !/^[zy]$/i.test(event.key) || event.target.matches("input[type=number]")) return;
    event.preventDefault();
    $(event.shiftKey || event.key === "y" ? "redo" : "undo").click();
  });
  addEventListener("resize", redraw);
  showCriteria();
}

async function start() {
  addEventListener("unhandledrejection", (event) => (event.preventDefault(), showError(event.reason)));
  setup = await ask("setup");
  sheet = await loadImage(setup.art.sheet);
  work = new Work(`whyrl/${setup.game}/${setup.representation}/${setup.size}`, await ask("random"));
  $("agent").textContent = `${capital(setup.game)} levels, with the agent “${setup.agent}”`;
  buildPalette(setup, (chosen) => (tool = chosen));
  $("palette").children[1].click();
  connectBoard();
  connectFiles();
  connectControls();
  await update();
}

start();
