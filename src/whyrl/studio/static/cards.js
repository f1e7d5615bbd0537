"use strict";
// The cards beside the board: the agent's reason, the checklist and the criteria.

const MOST_FIGURE = 1e6;

function showAnalysis() {
  $("sentence").textContent = analysis?.sentence ?? (late.has("analyse") ? "Working it out…" : "");
  const other = setup.agents.find((name) => name.endsWith("-controllable") && name !== choice.agent);
  const advice = other ? ` The agent “${other}” takes criteria, locks and any size.` : "";
  Object.assign($("untrained"), { hidden: !analysis?.untrained, textContent: analysis?.untrained + advice });
  const bar = ({ words, probability }, i) => ({ name: capital(words), text: percent(probability), share: probability, chosen: !i });
  showBars($("moves"), (analysis?.moves ?? []).map(bar));
}

function showChecks() {
  const checks = report?.checks ?? [];
  const met = checks.filter((check) => check.met).length;
  $("checks-title").textContent = report ? `Checklist · ${met} of ${checks.length} met` : "Checklist · not checked";
  const point = (cells) => {
    hints.pointed = cells;
    drawBoard();
  };
  const line = (check) => {
    const unmet = check.measured ? "unmet" : "waiting";
    const handlers = { onpointerenter: () => point(check.cells), onpointerleave: () => point(null) };
    return element("li", { className: check.met ? "met" : unmet, ...handlers }, check.sentence);
  };
  $("checks").replaceChildren(...checks.map(line));
}

function buildCriteria() {
  const row = ({ name, label }) => {
    const box = (end) => element("input", { type: "number", min: 0, name, ariaLabel: `${capital(label)}, at ${end}` });
    const [low, high] = [box("least"), box("most")];
    high.placeholder = "any";
    low.onchange = changing(() => setCriterion(name, low, high, low));
    high.onchange = changing(() => setCriterion(name, low, high, high));
    return [element("span", {}, capital(label)), low, element("span", { className: "soft" }, "to"), high];
  };
  $("criteria").replaceChildren(...setup.criteria.flatMap(row));
  const listens = setup.representation === "controllable" || !choice.agent;
  $("listens").textContent = listens
    ? "The checklist, the maps and the suggestions follow these, and so does a controllable agent."
    : "The checklist and the suggestions follow these. This agent does not: it aims for those that it was trained on.";
}

/** The end that was typed in wins, and pushes the other along. */
function setCriterion(name, low, high, typed) {
  const figure = (input) => Math.min(MOST_FIGURE, Math.max(0, Math.round(Number(input.value))));
  let [least, most] = [figure(low), high.value === "" ? null : figure(high)];
  if (most !== null && most < least) least = most = figure(typed);
  [low.value, high.value] = [least, most ?? ""];
  work.remember();
  work.set({ criteria: { ...work.now.criteria, [name]: [least, most] } });
}

/** The boxes always show the criteria in force, but one that is being typed in is left alone. */
function showCriteria() {
  const inputs = $("criteria").querySelectorAll("input");
  setup.criteria.forEach(({ name, range }, i) => {
    const wanted = Object.hasOwn(work.criteria, name) ? work.criteria[name] : range;
    [0, 1].forEach((end) => showValue(inputs[2 * i + end], wanted?.[end] ?? ""));
  });
}

function showValue(input, value) {
  if (input.dataset.shown !== String(value)) input.value = input.dataset.shown = value;
}
