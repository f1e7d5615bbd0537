// The viewer's controls, action bars and timeline.

const settings = { backdrop: about.aligned ? "screen" : "input", opacity: 1, palette: "paper" };
const Kind = { image: ImagePanel, level: LevelPanel, vector: VectorPanel }[about.kind];
const panels = about.methods.map((_, number) => new Kind(number, settings, refresh));
const totals = about.rewards.reduce((sums, reward) => (sums.push(sums.at(-1) + reward), sums), [0]);
const MOST_BARS = about.kind === "level" ? 4 : 18;
let step = 0;
let timer = null;
let drawing = false;
let stale = false;

function goTo(wanted, { link = true } = {}) {
  step = Math.max(0, Math.min(about.steps - 1, Math.round(wanted) || 0));
  if (link && location.protocol !== "about:") history.replaceState(null, "", `#step=${step}`);
  refresh();
}

/** Draws the newest step asked for, and skips any that were overtaken meanwhile. */
async function refresh() {
  stale = true;
  if (drawing) return;
  for (drawing = true; stale; ) {
    stale = false;
    await show(step);
  }
  drawing = false;
}

async function show(shown) {
  const arrays = await arraysAt(shown);
  for (const panel of panels) await panel.show(arrays, shown);
  showStep(arrays, shown);
  drawTimeline(shown);
  document.body.dataset.step = shown;
}

function showStep({ outputs, screen }, shown) {
  const chosen = about.methods[0].actions[shown];
  const top = new Set([chosen, ...largest(outputs)].slice(0, MOST_BARS + 1));
  const listed = outputs.length > MOST_BARS ? largest(outputs).filter((action) => top.has(action)) : [...outputs.keys()];
  const [low, high] = listed.reduce(([a, b], i) => [Math.min(a, outputs[i]), Math.max(b, outputs[i])], [Infinity, -Infinity]);
  showBars(
    $("bars"),
    listed.map((action) => ({
      name: about.actionNames[action],
      text: about.policy ? percent(outputs[action]) : outputs[action].toFixed(2),
      share: about.policy ? outputs[action] : 0.12 + (0.88 * (outputs[action] - low)) / (high - low || 1),
      chosen: action === chosen,
    })),
  );
  $("action").textContent = capital(about.actionNames[chosen]);
  $("reward").textContent = about.rewards.length ? `Reward ${short(about.rewards[shown])}, ${short(totals[shown + 1])} so far` : "";
  $("counter").textContent = `Step ${shown} of ${about.steps - 1}`;
  $("scrub").value = shown;
  if (screen && !about.aligned) $("screen").replaceChildren(toCanvas(screen, about.series.screen.shape));
}

function drawTimeline(shown) {
  const context = sharpContext($("timeline"));
  const [width, height] = [$("timeline").clientWidth, $("timeline").clientHeight];
  const x = (t) => 7 + ((width - 14) * t) / Math.max(1, about.steps - 1);
  const [low, high] = about.values.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);
  const line = new Path2D();
  about.values.forEach((value, t) => line.lineTo(x(t), height - 20 - ((height - 38) * (value - low)) / (high - low || 1)));
  Object.assign(context, { strokeStyle: theme("accent"), lineWidth: 1.5, lineJoin: "round" }).stroke(line);
  line.lineTo(x(about.steps - 1), height - 15);
  line.lineTo(x(0), height - 15);
  Object.assign(context, { fillStyle: theme("accent"), globalAlpha: 0.12 }).fill(line);
  const [good, bad] = [theme("good"), theme("bad")];
  context.globalAlpha = 1;
  about.rewards.forEach((reward, t) => {
    if (reward) Object.assign(context, { fillStyle: reward > 0 ? good : bad }).fillRect(x(t) - 1, height - 11, 2, 10);
  });
  context.fillStyle = theme("gold");
  for (const moment of about.moments) context.fill(new Path2D(`M${x(moment)} 1l6 6-6 6-6-6z`));
  Object.assign(context, { fillStyle: theme("ink") }).fillRect(x(shown) - 1, 0, 2, height);
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = null;
  $("play").textContent = playing ? "Pause" : "Play";
  if (!playing) return goTo(step);
  if (step === about.steps - 1) goTo(0);
  timer = setInterval(() => {
    if (step === about.steps - 1) return setPlaying(false);
    goTo(step + 1, { link: false });
    block(Math.floor(Math.min(about.steps - 1, step + 8) / about.block));
  }, 1000 / (about.fps * $("speed").value));
}

function jump(wanted) {
  goTo(wanted, { link: false });
  setPlaying(false);
}

function onKey(event) {
  const stride = event.shiftKey ? 10 : 1;
  const act = {
    " ": () => setPlaying(!timer),
    ArrowRight: () => jump(step + stride),
    ArrowLeft: () => jump(step - stride),
    Home: () => jump(0),
    End: () => jump(about.steps),
    "]": () => jump(about.moments.find((moment) => moment > step) ?? step),
    "[": () => jump(about.moments.findLast((moment) => moment < step) ?? step),
  }[event.key];
  const ownsKey = event.target.matches("select, #opacity") || (event.key === " " && event.target.matches("button:focus-visible, input"));
  if (!act || ownsKey || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  act();
}

function followLink() {
  goTo(Number(/step=(\d+)/.exec(location.hash)?.[1] ?? 0), { link: false });
}

async function showResult() {
  const [rows, columns] = about.methods[0].shape;
  Object.assign($("result"), { hidden: false }).style.aspectRatio = columns / rows;
  drawLevel($("result"), await loadImage(about.art.sheet), about.look, { tiles: about.final, rows, columns });
}

function start() {
  document.title = `${about.agent} · whyrl`;
  $("agent").textContent = about.agent;
  $("env").textContent = [about.env !== about.agent && about.env, `${about.steps} steps`].filter(Boolean).join(" · ");
  $("bars-title").textContent = `${capital(about.outputWord)} of each action`;
  $("value-name").textContent = about.valueName;
  $("outcome").textContent = about.outcome;
  $("ending").hidden = !about.outcome && !about.final;
  $("panels").append(...panels.map((panel) => panel.root));
  $("panels").className = `${about.kind} ${panels.length > 1 ? "several" : "single"}`;
  $("backdrops").hidden = !about.aligned;
  $("screen").hidden = about.aligned || !about.series.screen;
  $("options").hidden = about.kind === "vector";
  $("colourblind").parentElement.hidden = !about.methods.some((method) => method.apart);
  $("scrub").max = about.steps - 1;
  for (const moment of about.moments) {
    $("moments").append(element("button", { className: "moment number", onclick: () => jump(moment) }, moment));
  }
  for (const button of $("backdrops").children) {
    button.onclick = () => {
      settings.backdrop = button.value;
      press($("backdrops").children, button);
      refresh();
    };
  }
  $("opacity").oninput = () => ((settings.opacity = Number($("opacity").value)), refresh());
  $("colourblind").onchange = () => ((settings.palette = $("colourblind").checked ? "colourblind" : "paper"), refresh());
  $("play").onclick = () => setPlaying(!timer);
  $("speed").onchange = () => setPlaying(Boolean(timer));
  $("back").onclick = () => jump(step - 1);
  $("forward").onclick = () => jump(step + 1);
  $("scrub").oninput = () => goTo($("scrub").value, { link: false });
  $("scrub").onchange = () => goTo(step);
  addEventListener("keydown", onKey);
  addEventListener("hashchange", followLink);
  addEventListener("resize", refresh);
  matchMedia("(prefers-color-scheme: dark)").onchange = refresh;
  if (about.final) showResult();
  followLink();
}

start();
