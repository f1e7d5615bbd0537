"use strict";
// Drawing that the viewer and the studio share. Text always goes in as text, never as markup.

const $ = (id) => document.getElementById(id);
const rgb = (colour, alpha = 1) => `rgb(${colour.join(" ")} / ${alpha})`;
const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const short = (value) => String(Number(value.toPrecision(Math.abs(value) >= 100 ? 4 : 2)));
const capital = (text) => text[0].toUpperCase() + text.slice(1);

function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function press(buttons, chosen) {
  for (const button of buttons) button.setAttribute("aria-pressed", button === chosen);
}

async function loadImage(source) {
  const image = element("img", { src: source });
  await image.decode();
  return image;
}

/** A cleared context on which one unit is one CSS pixel, or one `units`-th of the width. */
function sharpContext(canvas, units = canvas.clientWidth) {
  canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
  canvas.height = Math.max(1, Math.round(canvas.clientHeight * devicePixelRatio));
  const context = canvas.getContext("2d");
  context.scale(canvas.width / units, canvas.width / units);
  return context;
}

function cellAt(event, rows, columns) {
  const box = event.currentTarget.getBoundingClientRect();
  const along = (offset, length, count) => Math.max(0, Math.min(count - 1, Math.floor((offset / length) * count)));
  return [along(event.clientY - box.top, box.height, rows), along(event.clientX - box.left, box.width, columns)];
}

function showTip(event, text) {
  const tip = $("tip");
  tip.hidden = !text;
  tip.textContent = text;
  if (!text) return;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${event.clientY + 18}px`;
}

/** Rows of { name, text, share, chosen }. */
function showBars(container, rows) {
  container.replaceChildren(
    ...rows.map(({ name, text, share, chosen }) =>
      element(
        "div",
        { className: chosen ? "bar chosen" : "bar" },
        element("i", { style: `width:${100 * share}%` }),
        element("span", {}, name),
        element("span", { className: "number" }, text),
      ),
    ),
  );
}

/** How strongly a layer shows a value, from 0 to 1. */
function strength(value, layer, look) {
  const part = layer.sign ? Math.max(0, value * layer.sign) : Math.abs(value);
  return Math.min(1, part / layer.scale) ** look.gamma;
}

function shade(amount, sign, look) {
  const ramp = look.ramps[sign || 1];
  const place = Math.min(amount, 0.9999) * (ramp.length - 1);
  const low = Math.floor(place);
  return ramp[low].map((channel, i) => Math.round(channel + (ramp[low + 1][i] - channel) * (place - low)));
}

function legendKey(kind, style, ...words) {
  return element("span", {}, element("i", { className: `swatch ${kind}`, style }), ...words);
}

/** The style of a swatch that shows a level's colours from none to full. */
function rampStyle(sign, look) {
  const stops = [0, 0.1, 0.25, 0.5, 0.75, 1].map((x) => `${rgb(shade(x ** look.gamma, sign, look))} ${100 * x}%`);
  return `background:linear-gradient(90deg,${stops})`;
}

function levelLegend(layers, look, { agent, unseen }) {
  const keys = layers.map((layer) => {
    const key = legendKey("ramp", rampStyle(layer.sign, look), short(layer.scale));
    key.prepend(layers.length > 1 ? `${layer.name} 0` : "0");
    return key;
  });
  if (agent) keys.push(legendKey("ring", `color:${look.agent}`, "the agent"));
  if (unseen) keys.push(legendKey("hatch", "", "it cannot see these"));
  return keys;
}

/** A level with its saliency boxes. Returns the context, on which one unit is one tile. */
function drawLevel(canvas, sheet, look, { tiles, rows, columns, position, map, layers = [], unseen, insets = [], opacity = 1 }) {
  const context = sharpContext(canvas, columns);
  const side = sheet.height;
  const pixel = columns / canvas.width;
  const sprite = (tile, x, y, size) => context.drawImage(sheet, tile * side + 1, 1, side - 2, side - 2, x, y, size, size);
  const place = (cell) => [cell % columns, Math.floor(cell / columns)];
  context.imageSmoothingQuality = "high";
  tiles.forEach((tile, cell) => sprite(tile, ...place(cell), 1 + pixel));
  context.globalAlpha = opacity;
  for (let cell = 0; cell < rows * columns; cell++) {
    const [x, y] = place(cell);
    for (const layer of layers) {
      const amount = strength(map[cell], layer, look);
      if (amount < look.faintest) continue;
      const colour = shade(amount, layer.sign, look);
      const width = 0.02 + 0.09 * amount;
      outline(context, x + 0.02 + width / 2, y + 0.02 + width / 2, 0.96 - width, rgb(colour, Math.min(1, 2 * amount)), width);
      context.fillStyle = rgb(colour, amount / 3);
      context.fill();
    }
    if (unseen?.[cell]) hatch(context, x, y);
  }
  context.globalAlpha = 1;
  for (const [y, x, tile] of insets) {
    sprite(tile, x + 0.48, y + 0.48, 0.48);
    outline(context, x + 0.48, y + 0.48, 0.48, rgb(look.ramps[1].at(-1)), 0.04);
  }
  for (const [colour, width] of position ? [["#fff", 0.16], [look.agent, 0.09]] : []) {
    context.beginPath();
    context.arc(position[1] + 0.5, position[0] + 0.5, 0.55, 0, 2 * Math.PI);
    Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
  }
  return context;
}

function outline(context, x, y, size, colour, width) {
  context.beginPath();
  context.roundRect(x, y, size, size, 0.1 * size);
  Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
}

function hatch(context, x, y) {
  context.fillStyle = "rgb(60 62 76 / 0.24)";
  context.fillRect(x, y, 1, 1);
  context.beginPath();
  for (let k = 0.25; k <= 1; k += 0.25) {
    context.moveTo(x, y + k);
    context.lineTo(x + k, y);
    context.moveTo(x + k, y + 1);
    context.lineTo(x + 1, y + k);
  }
  Object.assign(context, { strokeStyle: "rgb(60 62 76 / 0.55)", lineWidth: 0.03 }).stroke();
}
