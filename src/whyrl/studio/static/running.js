"use strict";
// Letting the agent work. The server plays the run, all at once unless the level is large, and the page plays it back.

const PAUSES = { moving: 45, changing: 260 }; // Milliseconds.
const LONGEST_PLAYBACK = 5000; // A longer run is played faster.
let playing = null; // Stands for the run that is under way.
let ending = null; // Why the last run stopped, and the snapshot at which it did.

const isRunning = () => playing !== null;

function stopRun() {
  playing = null;
  $("run").textContent = "Run";
}

/** Makes one move, or with `toTheEnd` goes on for as long as the agent does. */
async function play(toTheEnd) {
  const mine = (playing = Symbol());
  delete document.body.dataset.ready;
  $("run").textContent = toTheEnd ? "Stop" : "Run";
  const start = work.now;
  let answer;
  do {
    const room = setup.limits.steps - work.now.at;
    if (room < 1) {
      stopRun();
      await update();
      throw new Error(`A run has at most ${setup.limits.steps} steps. Save the level and open it to go on.`);
    }
    const asked = { locks: work.now.locks, criteria: work.criteria, greedy: view.greedy };
    answer = await ask("run", { steps: toTheEnd ? room : 1 });
    await playBack(answer.moves, () => playing === mine, asked, work.now.run === start.run);
    if (playing !== mine) return;
  } while (toTheEnd && answer.more);
  stopRun();
  ending = { outcome: answer.outcome, now: work.now };
  await update();
}

/** The first move notes what the agent was `asked`. A whole run is one undo, which its `isFirst` piece sets up. */
async function playBack(moves, goesOn, asked, isFirst) {
  const pause = (move) => (move.change ? PAUSES.changing : PAUSES.moving);
  const pace = Math.min(1, LONGEST_PLAYBACK / moves.reduce((total, move) => total + pause(move), 0));
  let due = performance.now();
  for (const [number, move] of moves.entries()) {
    if (due > performance.now()) {
      update();
      await new Promise((done) => setTimeout(done, Math.max(16, due - performance.now())));
    }
    if (!goesOn()) return;
    if (isFirst && !number) work.remember();
    work.advance({ ...entryAfter(move), ...(number ? {} : { asked }) });
    due += pace * pause(move);
  }
}

function entryAfter({ action, words, change, position }) {
  const { tiles } = work.entry;
  return { tiles: change ? withTile(tiles, ...change[0], change[1]) : tiles, position, action, words };
}

function showTransport() {
  const { run, at } = work.now;
  const finished = report?.checks.every((check) => check.met);
  Object.assign($("scrub"), { max: run.length - 1, disabled: run.length < 2 });
  $("scrub").value = at;
  $("counter").textContent = `Step ${at} of ${run.length - 1}`;
  const [text, mood] = statusOf(finished);
  Object.assign($("status"), { textContent: text, className: `small ${mood}` });
}

function statusOf(finished) {
  const { run, at } = work.now;
  if (ending?.outcome && ending.now === work.now) return [ending.outcome, "stuck"];
  if (at < run.length - 1) return ["You are looking back. Paint or step from here to branch; Undo brings the old run back.", "soft"];
  if (finished) return ["This level meets every criterion.", "done"];
  if (work.entry.words) return [`The agent's last move: ${work.entry.words}.`, "soft"];
  return [choice.agent ? "Paint tiles, or let the agent work on the level." : "Paint tiles, or ask for suggestions.", "soft"];
}

/** Each level of the run, with the action that was taken in it and what the agent was asked then. */
function runForExport() {
  const { run, locks } = work.now;
  const most = Math.floor(setup.limits.exported / (work.size[0] * work.size[1]));
  if (run.length - 1 > most) {
    throw new Error(`At this size a run of up to ${most} steps can be exported. Drag the slider to before that step, and press Step to end the run there.`);
  }
  const present = { locks, criteria: work.criteria, greedy: view.greedy };
  let asked = { ...present, locks: [] }; // For a run stored by version 1, which did not note it.
  return run.map(({ tiles, position }, step) => {
    const next = run[step + 1];
    asked = next ? (next.asked ?? asked) : present;
    return { level: { tiles, position, locks: asked.locks }, criteria: asked.criteria, greedy: asked.greedy, action: next?.action };
  });
}

function connectTransport() {
  $("run").onclick = () => {
    if (!isRunning()) return play(true);
    stopRun();
    update();
  };
  $("step").onclick = () => play(false);
  $("scrub").oninput = changing(() => work.set({ at: Number($("scrub").value) }));
  $("greedy").onchange = changing(() => setView({ greedy: $("greedy").checked }));
}
