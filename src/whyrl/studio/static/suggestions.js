"use strict";
// Finished levels near the designer's, to accept whole or tile by tile.

let offers = null; // { levels, chosen, now }. They hold for the snapshot `now` only.
let searches = 0;

const changesTo = (level) => differences(level, work.entry.tiles);

function offeredChanges() {
  const level = offers?.now === work.now && offers.levels[offers.chosen];
  return level ? changesTo(level) : [];
}

function offeredAt(row, column) {
  return offeredChanges().find((change) => change.row === row && change.column === column);
}

function acceptChanges(changes) {
  stopRun();
  work.remember();
  work.edit({ tiles: changes.reduce((tiles, { row, column, tile }) => withTile(tiles, row, column, tile), work.entry.tiles) });
  offers.now = work.now;
  if (!offeredChanges().length) offers = null;
  return update();
}

async function findSuggestions() {
  stopRun();
  const { now } = work;
  $("suggest").disabled = true;
  $("offer").textContent = "Searching…";
  try {
    const { levels } = await ask("suggest", { seed: offers ? ++searches : 0 });
    offers = { levels, chosen: 0, now };
  } finally {
    $("suggest").disabled = false;
    showSuggestions();
    drawBoard();
  }
  $("suggest").closest(".card").scrollIntoView({ block: "nearest" });
}

function showSuggestions() {
  if (offers?.now !== work.now) offers = null;
  const levels = offers?.levels ?? [];
  const button = (level, number) => {
    const count = changesTo(level).length;
    const onclick = () => {
      offers.chosen = offers.chosen === number ? null : number;
      showSuggestions();
      drawBoard();
    };
    const label = count === 1 ? "1 change" : `${count} changes`;
    return element("button", { onclick, ariaPressed: number === offers.chosen }, element("canvas"), label);
  };
  $("suggestions").replaceChildren(...levels.map(button));
  $("suggestions").querySelectorAll("canvas").forEach((canvas, number) => {
    const context = drawThumbnail(canvas, levels[number]);
    for (const { row, column } of changesTo(levels[number])) outline(context, column, row, 1, INKS.offer, 0.2);
  });
  $("suggest").textContent = levels.length ? "Suggest others" : "Suggest";
  $("accept").hidden = !offeredChanges().length;
  $("offer").textContent = offerText(levels);
}

function offerText(levels) {
  if (!offers) return "";
  if (levels.length) return offeredChanges().length ? "Click a green tile on the board to take just that change." : "Pick one to see it on the board.";
  if (work.size[0] * work.size[1] > setup.limits.searched) return "The search found no finished level. On a level this large, mend most of the faults first.";
  const remedy = work.now.locks.length ? "Unlock some tiles, loosen the criteria" : "Loosen the criteria";
  return `The search found no finished level. ${remedy} or make the level larger.`;
}

function connectSuggestions() {
  $("suggest").onclick = findSuggestions;
  $("accept").onclick = () => acceptChanges(offeredChanges());
}
