// The viewer's controls.

const LINK_EVERY = 400; // Milliseconds during play. Browsers refuse to change the address much more often.
let step = 0;
let timer = null;
let linked = 0;
let drawing = false;
let stale = false;
let focusedByPointer = false;

/** Read from the controls each time, since a browser may set those by itself, as it does after Back. */
function settings() {
  const palette = $("colourblind").checked ? "colourblind" : "paper";
  return { palette, opacity: Number($("opacity").value), backdrop: $("own-input").checked ? "input" : "screen" };
}

$("app").hidden = false;
$("still").remove();
$("colourblind").defaultChecked = about.palette === "colourblind";
const panels = about.panels.map((spec, number) => new PanelView(spec, number));
const leadingForm = panels[0].maps[0].form;
const display = new Screen(leadingForm);
const choiceBars = buildChoices(display.leavesRoom);

function goTo(wanted) {
  step = Math.max(0, Math.min(about.steps - 1, Math.round(wanted) || 0));
  refresh();
}

function link() {
  linked = performance.now();
  if (location.protocol !== "about:") history.replaceState(null, "", `#step=${step}`);
}

function linkSoon() {
  clearTimeout(link.later);
  link.later = setTimeout(link, linked + LINK_EVERY - performance.now());
}

/** Draws the newest step asked for, and skips any that were overtaken meanwhile. */
async function refresh() {
  stale = true;
  if (drawing) return;
  drawing = true;
  try {
    while (stale) {
      stale = false;
      await show(step);
    }
  } finally {
    drawing = false;
  }
}

async function show(shown) {
  const data = await dataAt(shown);
  showSentence(data.words);
  data.words.choices.forEach((bars, agent) => choiceBars[agent].replaceChildren(...bars.map((bar) => barRow(bar))));
  display.arrange(data.words);
  for (const panel of panels) panel.arrange();
  for (const panel of panels) await panel.show(data, shown);
  await display.show(data);
  probe.show();
  moveCursor(shown);
  $("counter").textContent = `Step ${shown} of ${about.steps - 1}`;
  $("scrub").value = shown;
  document.body.dataset.step = shown;
}

/** Also what stays the same from step to step, but not from one size or theme to another. */
function redraw() {
  drawTimeline();
  for (const legend of document.querySelectorAll(".timeline-keys")) legend.replaceChildren(...timelineKeys());
  showEnding(leadingForm);
  refresh();
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = null;
  $("play").textContent = playing ? "Pause" : "Play";
  if (!playing) return linkSoon();
  if (step === about.steps - 1) goTo(0);
  timer = setInterval(() => {
    if (step === about.steps - 1) return setPlaying(false);
    goTo(step + 1);
    linkSoon();
    blockOf(step + 8);
  }, 1000 / (about.fps * $("speed").value));
}

function jump(wanted) {
  goTo(wanted);
  setPlaying(false);
}

function visit(wanted) {
  jump(wanted);
  $("main").scrollTo({ top: 0 });
}

function onKey(event) {
  const stride = event.shiftKey ? 10 : 1;
  const moments = about.moments.map((moment) => moment.step);
  const act = {
    " ": () => setPlaying(!timer),
    ArrowRight: () => jump(step + stride),
    ArrowLeft: () => jump(step - stride),
    Home: () => jump(0),
    End: () => jump(about.steps),
    "]": () => jump(moments.find((moment) => moment > step) ?? step),
    "[": () => jump(moments.findLast((moment) => moment < step) ?? step),
    Escape: probe.hide,
  }[event.key];
  if (event.key === "Tab") focusedByPointer = false;
  if (!act || event.altKey || event.ctrlKey || event.metaKey) return;
  // A control that was reached with Tab keeps its own keys. One that was clicked gives them back to the page.
  const ownKeys = event.key === " " ? "button, select, [type=checkbox]" : "select, #opacity";
  if (event.target.matches(ownKeys)) {
    if (!focusedByPointer) return;
    event.target.blur();
  }
  event.preventDefault();
  act();
}

function followLink() {
  clearTimeout(link.later);
  goTo(Number(/step=(\d+)/.exec(location.hash)?.[1] ?? 0));
}

function describe() {
  const maps = about.panels.flatMap((panel) => panel.maps);
  document.title = `${about.agent} · whyrl`;
  $("agent").textContent = about.agent;
  const length = about.played === 1 ? "1 step" : `${about.played.toLocaleString("en")} steps`;
  $("env").textContent = [about.env, length].filter(Boolean).join(" · ");
  $("notes").append(...about.notes.map((note) => paragraph("warning", note)));
  $("panels").append(...panels.map((panel) => panel.root));
  $("own-input").parentElement.hidden = !maps.some((map) => map.aligned);
  $("opacity").parentElement.hidden = maps.every((map) => map.form === "rows");
  $("colourblind").parentElement.hidden = !maps.some((map) => map.layers[0].name in about.palettes.paper);
  $("room").textContent = about.longSentence;
  $("sentence").classList.toggle("long", about.longSentence.length > 150);
  $("transport").hidden = about.steps === 1;
  $("scrub").max = about.steps - 1;
  buildTotals();
  buildMoments();
}

function listen() {
  for (const control of ["opacity", "colourblind", "own-input"]) $(control).oninput = refresh;
  $("play").onclick = () => setPlaying(!timer);
  $("speed").onchange = () => setPlaying(Boolean(timer));
  $("back").onclick = () => jump(step - 1);
  $("forward").onclick = () => jump(step + 1);
  $("scrub").oninput = () => {
    goTo($("scrub").value);
    linkSoon();
  };
  $("main").onscroll = () => probe.touch && probe.hide();
  addEventListener("pointerdown", (event) => {
    focusedByPointer = true;
    if (!event.target.closest(".stage, #transport")) probe.hide();
  });
  addEventListener("keydown", onKey);
  addEventListener("hashchange", followLink);
  addEventListener("pageshow", () => setTimeout(refresh));
  addEventListener("resize", probe.hide);
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
}

describe();
listen();
followLink();
redraw();
