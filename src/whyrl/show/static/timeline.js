// The timeline: a curve of how things stand, with the rewards below it and the events above.

const MARK_COLOURS = { life: "bad", end: "ink", random: "soft", edit: "accent", moment: "gold", mistake: "bad" };
const EDGE = 8; // Pixels. The slider's thumb stops as far from each end.

/** Each mark as a path about the origin. */
const SHAPES = {
  moment: "M0-5l5 5-5 5-5-5z",
  mistake: "M0-5l5 5-5 5-5-5z",
  life: "M-4-5.5 0-1.5 4-5.5 5.5-4 1.5 0 5.5 4 4 5.5 0 1.5-4 5.5-5.5 4-1.5 0-5.5-4z",
  end: "M-1-6h9l-2 3 2 3h-7v6h-2z",
  edit: "M-5 4l5-9 5 9z",
  random: "M-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0",
};

function timelineMarks() {
  const stepsOf = (places, mistake) => places.filter((place) => place.mistake === mistake).map((place) => place.step);
  const moments = [
    { kind: "moment", text: "key moment", steps: stepsOf(about.moments, false) },
    { kind: "mistake", text: "mistake", steps: stepsOf(about.places, true) },
  ];
  return [...about.marks, ...moments].filter((mark) => mark.steps.length);
}

function stamp(context, kind, x, y) {
  context.save();
  context.translate(x, y);
  Object.assign(context, { fillStyle: theme(MARK_COLOURS[kind]) }).fill(new Path2D(SHAPES[kind]));
  context.restore();
}

function drawTimeline() {
  const canvas = $("timeline");
  const [context, width, height] = [sharpContext(canvas), canvas.clientWidth, canvas.clientHeight];
  const x = (t) => EDGE + ((width - 2 * EDGE) * t) / Math.max(1, about.steps - 1);
  const [top, floor] = [13, height - 8];
  if (about.curve) {
    const { values } = about.curve;
    const [low, high] = values.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);
    const line = new Path2D();
    values.forEach((value, t) => line.lineTo(x(t), floor - 2 - ((floor - top - 2) * (value - low)) / (high - low || 1)));
    Object.assign(context, { strokeStyle: theme("accent"), lineWidth: 1.25, lineJoin: "round" }).stroke(line);
    line.lineTo(x(values.length - 1), floor);
    line.lineTo(x(0), floor);
    Object.assign(context, { fillStyle: theme("accent"), globalAlpha: 0.13 }).fill(line);
  }
  const [good, bad] = [theme("good"), theme("bad")];
  const greatest = about.rewards.reduce((most, reward) => Math.max(most, Math.abs(reward)), 0);
  about.rewards.forEach((reward, t) => {
    const look = { fillStyle: reward > 0 ? good : bad, globalAlpha: 0.35 + (0.65 * Math.abs(reward)) / greatest };
    if (reward) Object.assign(context, look).fillRect(x(t) - 1, floor + 2, 2, 6);
  });
  context.globalAlpha = 1;
  for (const { kind, steps } of timelineMarks()) for (const t of steps) stamp(context, kind, x(t), 6);
}

function moveCursor(step) {
  $("cursor").style.left = `calc(${EDGE - 1}px + (100% - ${2 * EDGE}px) * ${step / Math.max(1, about.steps - 1)})`;
}

function timelineKeys() {
  const key = (colour, text) => legendKey("", `background:var(--${colour})`, text);
  const keys = about.curve ? [key("accent", `${about.curve.name}: ${about.curve.meaning}`)] : [];
  if (about.rewards.some((reward) => reward > 0)) keys.push(key("good", "reward"));
  if (about.rewards.some((reward) => reward < 0)) keys.push(key("bad", "penalty"));
  for (const { kind, text } of timelineMarks()) {
    const icon = element("canvas", { className: "icon", width: 32, height: 28 });
    icon.getContext("2d").scale(2, 2);
    stamp(icon.getContext("2d"), kind, 7, 7);
    keys.push(element("span", {}, icon, text));
  }
  return keys;
}
