"use strict";
// What the studio shows of one analysis.

const LOCK = "M.22.44h.08V.34a.2.2 0 0 1 .4 0v.1h.08v.42H.22zM.4.44h.2V.34a.1.1 0 0 0-.2 0z";
const CRITERIA = {
  player: "Players",
  key: "Keys",
  door: "Doors",
  enemies: "Enemies",
  crate: "Crates",
  target: "Targets",
  regions: "Separate areas",
  "nearest-enemy": "Steps to an enemy",
  "path-length": "Length of the path",
  "sol-length": "Steps to solve",
};

function drawBoard(setup, sheet, work, analysis, { ghost, pointed }) {
  const { tiles, position, locks } = work.level;
  const [rows, columns] = [tiles.length, tiles[0].length];
  const map = analysis?.[work.map];
  const looking = work.map === "action-based";
  const layers = map ? [{ sign: 1, scale: map.reduce((a, b) => Math.max(a, b), looking ? 0.05 : 1) }] : [];
  const unseen = looking ? analysis?.unseen : undefined;
  const best = looking || !map ? undefined : analysis.best;
  $("board").style.setProperty("--ratio", columns / rows);
  const context = drawLevel($("board"), sheet, setup.look, { tiles: tiles.flat(), rows, columns, position, map, layers, unseen, best });

  context.beginPath();
  for (const [row, column] of analysis?.route ?? []) context.lineTo(column + 0.5, row + 0.5);
  context.setLineDash([0.001, 0.2]);
  Object.assign(context, { strokeStyle: "#1f5fd6", lineWidth: 0.09, lineCap: "round" }).stroke();
  context.setLineDash([]);
  const badge = (row, column, x, colour, path) => {
    context.save();
    context.transform(0.36, 0, 0, 0.36, column + x, row + 0.02);
    Object.assign(context, { fillStyle: colour }).fill(new Path2D("M0 .5a.5.5 0 0 0 1 0a.5.5 0 0 0-1 0"));
    Object.assign(context, { fillStyle: "#fff" }).fill(new Path2D(path), "evenodd");
    context.restore();
  };
  for (const check of analysis?.checks ?? []) {
    if (check.met || ["path-length", "sol-length"].includes(check.criterion)) continue;
    for (const [row, column] of check.cells) {
      if (check.criterion !== "regions") badge(row, column, 0.62, "#e0312b", "M.43.2h.14v.38H.43zM.43.66h.14V.8H.43z");
      else Object.assign(context, { fillStyle: "#e0312b" }).fill(new Path2D(`M${column + 0.1} ${row + 0.84}a.06 .06 0 0 0 .12 0a.06 .06 0 0 0-.12 0`));
    }
  }
  for (const cell of locks) badge(Math.floor(cell / columns), cell % columns, 0.02, "#3a3d4d", LOCK);
  for (const [row, column] of pointed ?? []) outline(context, column + 0.06, row + 0.06, 0.88, "#5b45d6", 0.12);
  if (!position && analysis?.moves.length) {
    const [row, column] = analysis.moves[0].cell;
    outline(context, column - 0.04, row - 0.04, 1.08, setup.look.agent, 0.09);
  }
  if (ghost) {
    context.globalAlpha = 0.7;
    const side = sheet.height;
    if (Number.isInteger(ghost.tool)) context.drawImage(sheet, ghost.tool * side, 0, side, side, ghost.column, ghost.row, 1, 1);
    outline(context, ghost.column + 0.03, ghost.row + 0.03, 0.94, "#1d1f29", 0.04);
  }

  const keys = levelLegend(layers, setup.look, { agent: position, unseen: unseen?.includes(true) });
  if (analysis?.route.length) keys.push(legendKey("ring", "color:#1f5fd6;border-style:dotted", "player to key to door"));
  if (analysis?.checks.some((check) => !check.met)) keys.push(legendKey("", "background:#e0312b;border-radius:50%", "at fault"));
  $("legend").replaceChildren(...keys);
  $("caption").textContent = map ? `${capital(setup.captions[work.map])} ${looking ? "" : analysis.suggestion}` : "";
}

function showAnalysis(analysis, point) {
  const { sentence, moves, checks } = analysis;
  $("sentence").textContent = sentence;
  showBars(
    $("moves"),
    moves.map((move, i) => ({ name: capital(move.words), text: percent(move.probability), share: move.probability, chosen: !i })),
  );
  $("checks-title").textContent = `Checklist · ${checks.filter((check) => check.met).length} of ${checks.length} met`;
  $("checks").replaceChildren(
    ...checks.map((check) => {
      const className = check.met ? "met" : check.measured ? "unmet" : "waiting";
      return element("li", { className, onpointerenter: () => point(check.cells), onpointerleave: () => point(null) }, check.sentence);
    }),
  );
}

/** What painting a tile would change, in a few lines. */
function whatIf(name, before, after) {
  const lines = [`What if this were ${name === "floor" ? "" : "a "}${name}?`];
  if (after.moves.length) {
    const [now, then] = [before.moves[0], after.moves[0]];
    const was = now.words === then.words ? percent(now.probability) : `${now.words}, ${percent(now.probability)}`;
    lines.push(`Next: ${then.words}, ${percent(then.probability)} (now ${was})`);
  }
  const changed = after.checks.filter((check, i) => check.measured && (check.met !== before.checks[i].met || check.sentence !== before.checks[i].sentence));
  lines.push(...changed.slice(0, 3).map((check) => `${check.met ? "✓" : "✗"} ${check.sentence}`));
  return [...lines, ...(changed.length ? [] : ["The checklist stays the same."])].join("\n");
}

function buildPalette(setup, choose) {
  const { names, sheet } = setup.art;
  const tools = names.map((name, tile) => [tile, name, { style: `background-image:url(${sheet});background-position:${(100 * tile) / (names.length - 1)}% 0` }]);
  const mask = `url("data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 1 1'><path fill-rule='evenodd' d='${LOCK}'/></svg>")`;
  if (setup.representation !== "wide") tools.push(["agent", "agent", { className: "agent", style: `color:${setup.look.agent}` }]);
  tools.push(["lock", "lock", { className: "lock", style: `mask:${mask}` }]);
  const hints = { agent: "Move the agent", lock: "Lock tiles, so that the agent leaves them alone" };
  for (const [tool, name, icon] of tools) {
    const button = element("button", { title: hints[tool] ?? `Paint ${name}` }, element("i", icon), capital(name));
    button.onclick = () => (press($("palette").children, button), choose(tool));
    $("palette").append(button);
  }
}

function buildCriteria(setup, criteria, change) {
  $("criteria").replaceChildren(
    ...Object.entries({ ...setup.criteria, ...criteria }).flatMap(([name, range]) => {
      const label = CRITERIA[name] ?? name;
      const [low, high] = ["least", "most"].map((end, i) =>
        element("input", { type: "number", min: 0, value: range[i] ?? "", placeholder: "any", ariaLabel: `${label}, at ${end}` }),
      );
      low.onchange = high.onchange = () => {
        const least = Math.min(1e6, Math.max(0, Math.round(low.value)));
        change(name, [least, high.value === "" ? null : Math.min(1e6, Math.max(least, Math.round(high.value)))]);
        if (high.value !== "" && high.value < least) high.value = least;
      };
      return [element("span", {}, label), low, element("span", { className: "soft" }, "to"), high];
    }),
  );
}
