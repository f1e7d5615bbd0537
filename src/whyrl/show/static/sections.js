// The parts of the page, from the top: the screen, the sentence and what happened, the maps, then the numbers.

const paragraph = (className, ...children) => element("p", { className }, ...children);
const ring = (context, [row, column], colour) => outline(context, column + 0.06, row + 0.06, 0.88, colour, 0.08);

function swatchOf(key, colour, { lock }) {
  const styles = { fill: `background:${rgb(colour)}`, ramp: rampStyle(key.sign, about.look), lock: `background:url(${lock}) 0/cover` };
  return element("i", { className: `swatch ${key.shape}`, style: styles[key.shape] ?? `color:${rgb(colour)}` });
}

/** One sensor's map, with its legend. Pressing a colour's key hides that colour. */
class MapView {
  constructor(spec, panel, title) {
    this.form = new FORMS[spec.form](spec, panel);
    this.form.root.ariaLabel = `The map of ${title}`;
    this.note = element("span", { className: "note", hidden: true });
    const hideable = spec.layers.length > 1 ? spec.layers : [];
    this.keys = spec.keys.map((_, i) => (hideable[i] ? this.toggle(hideable[i]) : element("div", { className: "key" })));
    const name = spec.name ? [paragraph("soft small sensor", spec.name)] : [];
    const stage = element("div", { className: "stage" }, this.form.root, this.note);
    const legend = element("div", { className: "keys" }, ...this.keys);
    this.root = element("div", { className: `map ${spec.form}` }, ...name, stage, legend);
    this.form.addRulers?.(this.form.root);
    probe.watch(this.form);
  }

  toggle(layer) {
    const button = element("button", { className: "key", ariaPressed: true, title: "Show or hide this colour" });
    button.onclick = () => {
      if (!this.form.hidden.delete(layer)) this.form.hidden.add(layer);
      button.ariaPressed = !this.form.hidden.has(layer);
      refresh();
    };
    return button;
  }

  async show(data, words, note, step) {
    const { keys, layers } = this.form.spec;
    this.note.textContent = note || words.note;
    this.note.hidden = !this.note.textContent;
    this.keys.forEach((entry, i) => {
      const colour = layers[i] ? this.form.colourOf(layers[i]) : keys[i].colour;
      const meaning = keys[i].meaning ? [": ", element("span", { className: "soft" }, keys[i].meaning)] : [];
      entry.replaceChildren(swatchOf(keys[i], colour, this.form.spec), element("span", {}, element("b", {}, words.keys[i]), ...meaning));
    });
    await this.form.show(data, words, step);
  }
}

class PanelView {
  constructor({ title, details, caption, maps, optional }, number) {
    this.number = number;
    this.maps = maps.map((spec) => new MapView(spec, number, title));
    this.subject = paragraph("subject small");
    const scales = maps.map((spec) => spec.scaleNote).join(" ");
    const body = element("div", { className: "maps" }, ...this.maps.map((map) => map.root));
    const words = [paragraph("caption small", caption), paragraph("fine soft", `${scales} ${details}.`)];
    const inner = element("div", { className: "inner" }, body, ...words);
    const className = `panel ${maps.length > 1 ? "several" : maps[0].form}`;
    this.root = element("figure", { className, hidden: optional }, element("h3", { title }, title), this.subject, inner);
    if (optional) $("differences").append(this.offer(title));
  }

  offer(title) {
    const box = element("input", { type: "checkbox", autocomplete: "off", onchange: refresh });
    this.wanted = () => box.checked;
    return element("label", { className: "soft small" }, box, `Show ${title}`);
  }

  /** Sizes must be settled for every panel before any is drawn. */
  arrange() {
    this.root.hidden = this.wanted?.() === false;
    for (const { root, form } of this.maps) root.style.setProperty("--ratio", form.ratio ?? "");
    this.root.style.setProperty("--ratio", this.maps[0].form.ratio ?? "");
  }

  async show(data, step) {
    if (this.root.hidden) return;
    const { subject, note, maps } = data.words.panels[this.number];
    this.subject.textContent = this.subject.title = subject;
    for (const [i, map] of this.maps.entries()) await map.show(data, maps[i], note, step);
  }
}

/** What a person would watch: the recorded frames, or else the state that the leading map lies over. */
class Screen {
  constructor(form) {
    this.form = form;
    this.series = ["screen", `input/${form.spec.name}`].find((name) => about.series[name]);
    const [rows, columns] = this.series ? about.series[this.series].shape : form.spec.shape;
    $("screen").hidden = !this.series && !form.paint;
    this.leavesRoom = $("screen").hidden || columns >= rows;
    if ($("screen").hidden) $("side").prepend($("loss"));
    else $("app").style.setProperty("--screen", columns / rows);
    for (const canvas of [$("real"), $("result")]) form.addRulers?.(canvas);
  }

  arrange({ loss, forked }) {
    $("screen").classList.toggle("forked", forked);
    $("loss").hidden = loss === null;
    if (loss === null) return;
    const { sentence, reason, actions } = about.losses[loss];
    [$("lost").textContent, $("its-reason").textContent] = [sentence, reason];
    [$("real-action").textContent, $("other-action").textContent] = actions;
  }

  async show(data) {
    const { parts, forked, edited } = data.words;
    if ($("screen").hidden) return;
    if (this.series) paintPicture($("real"), await pictureOf(data, this.series));
    else {
      const { position, locked } = this.form.words;
      const context = await this.form.paint($("real"), this.form.tiles, { position, locked });
      for (const cell of edited) ring(context, cell, theme("accent"));
    }
    $("parts").replaceChildren(...parts.map((part) => this.chip(part)));
    paintOutlines($("real"), parts.map((part) => part.box));
    if (forked) paintPicture($("other"), await pictureOf(data, "other"));
  }

  /** A part's name, beside the part itself as cut from the screen. */
  chip({ name, box }) {
    const [top, left, bottom, right] = box.map((share, i) => share * (i % 2 ? $("real").width : $("real").height));
    const side = 1.25 * Math.max(bottom - top, right - left);
    const cut = element("canvas", { width: 56, height: 56 });
    const context = Object.assign(cut.getContext("2d"), { imageSmoothingEnabled: side > 56 });
    context.drawImage($("real"), (left + right - side) / 2, (top + bottom - side) / 2, side, side, 0, 0, 56, 56);
    return element("span", { className: "chip" }, cut, name);
  }
}

function showSentence({ headline, facts, events }) {
  $("headline").textContent = headline;
  $("events").replaceChildren(...events.map(([kind, text]) => element("span", { className: `event ${kind}` }, text)));
  const fact = ([name, text]) => element("div", {}, element("dt", {}, name), element("dd", { className: "number", title: text }, text));
  $("facts").replaceChildren(...facts.map(fact));
}

function barRow([name, text, aside, start, end, state], ...before) {
  const fill = element("i", { style: `left:${100 * start}%;width:${100 * (end - start)}%` });
  return element(
    "div",
    { className: `meter ${state}` },
    element("span", { className: "name", title: name }, ...before, name),
    element("span", { className: "gauge" }, fill),
    element("span", { className: "number" }, text),
    element("span", { className: "number soft aside" }, aside),
  );
}

/** Returns the element that each agent's bars go in. */
function buildChoices(underScreen) {
  return about.choices.map(({ agent, heading, meaning }, number) => {
    const bars = element("div", { className: "meters" });
    const title = element("h2", {}, about.choices.length > 1 ? `${heading}: ${agent}` : heading);
    const card = element("section", { className: "card choices" }, title, paragraph("soft small", meaning), bars);
    if (underScreen && number === 0) $("side").append(card);
    else $("totals").before(card);
    return bars;
  });
}

function buildTotals() {
  $("totals").hidden = !about.totals.length;
  const sprites = about.totals.some((total) => total.sprite);
  for (const { name, share, text, sprite } of about.totals) {
    const look = element("span", { className: "sprite" }, ...(sprite ? [element("img", { src: sprite, alt: "" })] : []));
    $("kinds").append(barRow([name, text, "", 0, share, "total"], ...(sprites ? [look] : [])));
  }
}

function buildMoments() {
  const button = ({ step, sentence, mistake }) =>
    element("button", { className: `moment number ${mistake ? "mistake" : ""}`, title: sentence, onclick: () => visit(step) }, step);
  $("moments").append(...about.moments.map(button));
  for (const place of about.places) {
    const words = paragraph("small", place.sentence, " ", element("span", { className: "soft" }, place.reason));
    $("moment-list").append(element("li", {}, button(place), words));
  }
  $("moments-meaning").textContent = about.momentsMeaning;
  $("key-moments").hidden = !about.places.length;
  $("moments").hidden = !about.moments.length;
}

async function showEnding(form) {
  const { outcome, tiles, problems } = about.ending ?? {};
  $("ending").hidden = !about.ending;
  $("outcome").textContent = outcome;
  $("last-level").hidden = $("verdict").hidden = !tiles;
  if (!tiles) return;
  $("verdict").textContent = problems.length ? "Still wrong, and ringed in red:" : "The level meets every criterion.";
  $("problems").replaceChildren(...problems.map(({ sentence }) => element("li", {}, sentence)));
  const context = await form.paint($("result"), tiles);
  for (const cell of problems.flatMap((problem) => problem.cells)) ring(context, cell, "#d81f2a");
}

/** Reads a map's value under the mouse, or where a finger last touched it. It follows the step. */
const probe = {
  watch(form) {
    const point = (event) => {
      Object.assign(probe, { form, x: event.clientX, y: event.clientY, touch: event.pointerType === "touch" });
      probe.show();
    };
    Object.assign(form.root, { onpointermove: point, onpointerdown: point });
    form.root.onpointerleave = (event) => event.pointerType === "touch" || probe.hide();
  },
  hide() {
    probe.form = null;
    $("tip").hidden = true;
  },
  show() {
    const { form, x, y, touch } = probe;
    if (!form?.words) return;
    const box = form.root.getBoundingClientRect();
    const shares = [(y - box.top) / box.height, (x - box.left) / box.width];
    if (shares.some((share) => !(share >= 0 && share <= 1))) return probe.hide();
    showTip({ clientX: x, clientY: y }, form.readout(...shares, document.elementFromPoint(x, y)));
    if (touch || y > innerHeight - 110) $("tip").style.top = `${Math.max(4, y - $("tip").offsetHeight - 24)}px`;
  },
};
