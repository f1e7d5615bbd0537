"use strict";
// The studio: what is chosen, and keeping the page in step with the work.

let choices; // The games, each with its agents.
let choice; // { game, agent }. The agent may be null.
let setup; // What the server says of that choice,
let sheet; // and the game's tiles as one image.
let work;
let view; // { map, greedy }
let report = null; // The checklist,
let analysis = null; // the agent's reason with its forecast,
let survey = null; // and any other map. Each is null while there is no answer for this board.
const late = new Set(); // The requests whose answers are overdue.
const PATIENCE = 300; // The milliseconds for which an old answer may stand beside a newer board.
let shownSize;

/** A request about the level on the board. */
function ask(what, more = {}) {
  const asked = work?.now ? { level: work.level, criteria: work.criteria } : {};
  return post(what, { ...choice, edition: setup.edition, ...asked, ...view, ...more });
}

const stored = (key) => JSON.parse(localStorage.getItem(key));

/** Whether the chosen map takes a request of its own. */
const isSurveyed = () => view.map.endsWith("-based");

function setView(change) {
  view = { ...view, ...change };
  localStorage.setItem("whyrl/view", JSON.stringify(view));
}

function showError(error) {
  stopRun();
  Object.assign($("error"), { textContent: error.message, hidden: false });
}

/** What was said of a board of another size cannot be drawn on this one, even for a moment. */
function dropWhatNoLongerFits() {
  if (String(work.size) === shownSize) return;
  shownSize = String(work.size);
  report = analysis = survey = null;
  dropPointer();
  showChecks();
  showAnalysis();
}

function showWork() {
  drawBoard(); // It measures the page, which is quick while nothing else has changed.
  $("undo").disabled = !work.done.length;
  $("redo").disabled = !work.undone.length;
  showValue($("height"), work.size[0]);
  showValue($("width"), work.size[1]);
  for (const button of $("maps").children) button.ariaPressed = button.value === view.map;
  showCriteria();
  showTransport();
  showSuggestions();
}

/**
 * Asks `what` for the work as it stands, and gives the answer to `take`, or null if there is none yet.
 * An answer that a change has overtaken is dropped, unless a run is playing.
 */
const refresher = (what, take) =>
  oneAtATime(async () => {
    const [mine, now, size] = [work, work.now, shownSize];
    const fits = () => work === mine && size === shownSize && (work.now === now || isRunning());
    const timer = setTimeout(() => {
      late.add(what);
      take(null);
    }, PATIENCE);
    const answered = ask(what).finally(() => {
      clearTimeout(timer);
      late.delete(what);
    });
    try {
      const answer = await answered;
      if (fits()) take(answer);
    } catch (error) {
      take(null);
      throw error;
    }
  });

const refreshReport = refresher("check", (answer) => {
  report = answer;
  drawBoard();
  showChecks();
  showTransport();
  if (!answer || !Object.keys(answer.pinned).length) return;
  work.set({ pinned: answer.pinned });
  update();
});
const refreshAnalysis = refresher("analyse", (answer) => {
  analysis = answer;
  drawBoard();
  showAnalysis();
});
const refreshSurvey = refresher("survey", (answer) => {
  survey = answer;
  drawBoard();
});
let updates = 0;

/** Show the work at once, store it, and fetch what the server says of it. */
async function update() {
  const ticket = ++updates;
  delete document.body.dataset.ready;
  $("error").hidden = true;
  dropWhatNoLongerFits();
  if (!isSurveyed()) survey = null;
  const answers = Promise.all([refreshReport(), refreshAnalysis(), isSurveyed() && refreshSurvey()]);
  showWork(); // The server works meanwhile.
  if (!isRunning()) work.store();
  await answers;
  if (ticket === updates && !isRunning()) document.body.dataset.ready = "";
}

/** A handler for a change that the designer makes. */
const changing = (change) => async (event) => {
  stopRun();
  delete document.body.dataset.ready;
  await change(event);
  await update();
};

/** Keeps what fits of the level and its locks, and fills the rest with floor. */
function resize() {
  const side = (input, old) => Math.min(setup.limits.side, Math.max(1, Math.round(Number(input.value)) || old));
  const [rows, columns] = [side($("height"), work.size[0]), side($("width"), work.size[1])];
  [$("height").value, $("width").value] = [rows, columns];
  if (String([rows, columns]) === String(work.size)) return;
  const { tiles, position, locks } = work.level;
  const cells = locks.map((cell) => [Math.floor(cell / work.size[1]), cell % work.size[1]]);
  const fits = ([row, column]) => row < rows && column < columns;
  work.restart({
    tiles: Array.from({ length: rows }, (_, row) => Array.from({ length: columns }, (_, column) => tiles[row]?.[column] ?? 0)),
    position: position && fits(position) ? position : null,
    locks: cells.filter(fits).map(([row, column]) => row * columns + column),
  });
}

/** Each kind of agent has its own work, as a run is in its own actions. The level comes along within a game, even after a restart. */
async function choose(game, agent) {
  const { agents } = choices.games.find(({ name }) => name === game);
  const answer = await post("setup", { game, agent });
  const image = await loadImage(answer.art.sheet);
  const key = agent ? `whyrl/${answer.name}/${answer.representation}/${answer.size}` : `whyrl/${answer.name}`;
  const next = new Work(key, answer.art.names);
  work?.store();
  const lastKey = stored(`whyrl/last/${answer.name}`);
  const last = lastKey && lastKey !== key ? new Work(lastKey, answer.art.names) : next;
  if (last.now && JSON.stringify(last.start) !== JSON.stringify(next.start)) next.restart(last.start);
  if (!next.now) next.restart(await post("random", { game, agent }));
  next.store();
  localStorage.setItem(`whyrl/last/${answer.name}`, JSON.stringify(key));
  [choice, setup, sheet, work, shownSize] = [{ game, agent }, { ...answer, agents }, image, next, null];
  localStorage.setItem("whyrl/choice", JSON.stringify({ first: choices.first, choice }));
  dropStrangeCriteria();
  buildControls();
  tell(last.lost.length ? `The game no longer has ${last.lost.join(" or ")}, so that became floor.` : "");
}

/** A designer may have taken a criterion out of the game's file. */
function dropStrangeCriteria() {
  const known = ([name]) => setup.criteria.some((criterion) => criterion.name === name);
  const tidy = (snapshot) => ({ ...snapshot, criteria: Object.fromEntries(Object.entries(snapshot.criteria).filter(known)) });
  const snapshots = [work.now, ...work.done, ...work.undone];
  if (snapshots.every((snapshot) => Object.entries(snapshot.criteria).every(known))) return;
  Object.assign(work, { now: tidy(work.now), done: work.done.map(tidy), undone: work.undone.map(tidy) });
}

function buildControls() {
  const maps = [...setup.maps, { name: "none", title: "Level only" }];
  view = { map: "forecast", greedy: work.firstView?.greedy ?? false, ...stored("whyrl/view") };
  if (!maps.some(({ name }) => name === view.map)) view.map = maps[0].name;
  const tab = ({ name, title }) => element("button", { value: name, onclick: () => (setView({ map: name }), update()) }, title);
  $("maps").replaceChildren(...maps.map(tab));
  $("greedy").checked = view.greedy;
  $("game").replaceChildren(...choices.games.map(({ name }) => new Option(capital(name), name)));
  $("agent").replaceChildren(...setup.agents.map((name) => new Option(name, name)), new Option("None", ""));
  [$("game").value, $("agent").value] = [choice.game, choice.agent ?? ""];
  $("height").max = $("width").max = setup.limits.side;
  document.body.classList.toggle("no-agent", !choice.agent);
  $("training").hidden = !setup.training || setup.agents.length > 0;
  $("training").lastElementChild.textContent = setup.training;
  buildPalette();
  buildCriteria();
}

function connectControls() {
  const afresh = (level) => {
    work.restart(level);
    tell();
  };
  $("random").onclick = changing(async () => afresh(await ask("random", { size: work.size })));
  $("clear").onclick = changing(() => afresh({ tiles: work.entry.tiles.map((row) => row.map(() => 0)), position: work.entry.position }));
  $("undo").onclick = changing(() => work.undo());
  $("redo").onclick = changing(() => work.redo());
  $("reset").onclick = changing(() => {
    work.remember();
    work.set({ criteria: {} });
  });
  $("height").onchange = $("width").onchange = changing(resize);
  $("game").onchange = changing(() => {
    const { name, agents } = choices.games.find((game) => game.name === $("game").value);
    return choose(name, agents[0] ?? null);
  });
  $("agent").onchange = changing(() => choose(choice.game, $("agent").value || null));
  addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey) || !/^[zy]$/i.test(event.key) || event.target.matches("input[type=number], dialog *")) return;
    event.preventDefault();
    $(event.shiftKey || event.key.toLowerCase() === "y" ? "redo" : "undo").click();
  });
  addEventListener("resize", drawBoard);
}

/** Another tab's change is taken up before this tab can write over it. A sleeping tab misses events, hence the others. */
function followOtherTabs() {
  const follow = () => {
    if (!work.restore()) return;
    stopRun();
    stroke = null;
    update();
  };
  for (const name of ["storage", "focus", "pageshow"]) addEventListener(name, follow);
  for (const name of ["pointerdown", "keydown"]) addEventListener(name, follow, { capture: true });
  addEventListener("pagehide", () => work.store());
}

/** The last choice holds for as long as the studio is started in the same way. */
function firstChoice() {
  const last = stored("whyrl/choice");
  if (JSON.stringify(last?.first) !== JSON.stringify(choices.first)) return choices.first;
  const game = choices.games.find(({ name }) => name === last.choice.game);
  return game && [null, ...game.agents].includes(last.choice.agent) ? last.choice : choices.first;
}

async function start() {
  addEventListener("unhandledrejection", (event) => {
    event.preventDefault();
    showError(event.reason);
  });
  $("error").onclick = () => ($("error").hidden = true);
  watchForRestart(() => location.reload());
  choices = await post("choices").catch((error) => {
    throw new Error(`${error.message} When that is mended, reload this page.`);
  });
  const { game, agent } = firstChoice();
  await choose(game, agent);
  for (const connect of [connectBoard, connectTransport, connectSuggestions, connectFiles, connectControls, followOtherTabs]) connect();
  document.body.classList.remove("starting");
  await update();
}

start();
