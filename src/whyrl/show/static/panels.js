// One panel for each method, in the three forms that agents need: images, levels and features.

function toCanvas(values, [rows, columns, channels = 1]) {
  const image = new ImageData(columns, rows);
  const step = channels > 1 ? 1 : 0;
  for (let i = 0, at = 0; i < rows * columns; i++, at += channels) {
    image.data[4 * i] = values[at];
    image.data[4 * i + 1] = values[at + step];
    image.data[4 * i + 2] = values[at + 2 * step];
    image.data[4 * i + 3] = channels === 4 ? values[at + 3] : 255;
  }
  const canvas = element("canvas", { width: columns, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

class Panel {
  constructor(number, settings, redraw) {
    Object.assign(this, { number, settings, redraw, method: about.methods[number], hidden: new Set() });
    this.canvas = element("canvas", { className: "picture", role: "img", ariaLabel: `${this.method.label} map` });
    this.note = element("span", { className: "note", hidden: true });
    this.legend = element("div", { className: "legend" });
    this.stage = element("div", { className: "stage" }, this.canvas, this.note);
    const caption = element("p", { className: "soft small caption" }, this.method.caption);
    this.root = element("figure", {}, element("h3", {}, this.method.label), this.stage, this.legend, caption);
    this.canvas.onpointermove = (event) => showTip(event, this.tracks ? this.tip(event) : "");
    this.canvas.onpointerleave = (event) => showTip(event, "");
  }

  async show(arrays, step) {
    this.tracks = tracksOf(this.number, arrays, step);
    this.arrays = arrays;
    this.note.textContent = this.method.notes[step] ?? "";
    this.note.hidden = !this.note.textContent;
    await this.draw(step);
  }

  setShape(rows, columns) {
    this.root.style.setProperty("--ratio", columns / rows);
  }

  colourOf(layer) {
    return about.palettes[this.settings.palette][layer.name] ?? layer.colour;
  }
}

class ImagePanel extends Panel {
  constructor(...given) {
    super(...given);
    this.toggles = this.method.layers.map((layer) => {
      const button = element("button", { className: "toggle number", ariaPressed: true });
      button.onclick = () => {
        if (!this.hidden.delete(layer)) this.hidden.add(layer);
        button.ariaPressed = !this.hidden.has(layer);
        this.redraw();
      };
      return button;
    });
    this.both = element("span");
    this.legend.append(...this.toggles, this.both);
    if (about.methods.length === 1) {
      this.plain = element("canvas", { className: "picture plain", role: "img", ariaLabel: "The same step without the map" });
      this.stage.before(element("div", { className: "pair" }, this.plain));
      this.plain.after(this.stage);
    }
  }

  draw() {
    const { backdrop, opacity } = this.settings;
    const { shape } = about.series[backdrop];
    this.setShape(...shape);
    const picture = toCanvas(this.arrays[backdrop], shape);
    const whole = [0, 0, this.canvas.clientWidth, this.canvas.clientHeight];
    const [context] = [this.canvas, this.plain].filter(Boolean).map((canvas) => {
      const each = Object.assign(sharpContext(canvas), { imageSmoothingEnabled: false });
      each.drawImage(picture, ...whole);
      return each;
    });
    for (const [mode, amount] of [["saturation", 0.55], ["source-over", 0.38]]) {
      Object.assign(context, { globalCompositeOperation: mode, fillStyle: rgb([0, 0, 0], amount * opacity) }).fillRect(...whole);
    }
    Object.assign(context, { imageSmoothingEnabled: backdrop === "screen", globalAlpha: opacity });
    context.drawImage(this.overlay(), ...whole);
    const totals = this.tracks.map((track) => track.reduce((sum, value) => sum + Math.abs(value), 0));
    this.method.layers.forEach((layer, i) => {
      const share = this.method.apart ? ` ${percent(totals[i] / (totals[0] + totals[1] || 1))}` : "";
      this.toggles[i].replaceChildren(legendKey("", `background:${rgb(this.colourOf(layer))}`, layer.name + share));
    });
    if (!this.method.apart) return;
    const [value, advantage] = this.method.layers.map((layer) => this.colourOf(layer));
    this.both.replaceChildren(legendKey("", `background:${rgb(value.map((channel, c) => channel + advantage[c]))}`, " both"));
  }

  overlay() {
    const layers = this.method.layers.filter((layer) => !this.hidden.has(layer));
    const colours = layers.map((layer) => this.colourOf(layer));
    const pixels = new Uint8ClampedArray(4 * this.tracks[0].length);
    const amounts = new Float32Array(layers.length);
    for (let i = 0; i < this.tracks[0].length; i++) {
      let alpha = 0;
      for (let k = 0; k < layers.length; k++) {
        amounts[k] = strength(this.tracks[layers[k].track][i], layers[k], about.look);
        alpha = Math.max(alpha, amounts[k]);
      }
      for (let k = 0; alpha && k < layers.length; k++) {
        for (let c = 0; c < 3; c++) pixels[4 * i + c] += (colours[k][c] * amounts[k]) / alpha;
      }
      pixels[4 * i + 3] = 255 * alpha;
    }
    return toCanvas(pixels, [...this.method.shape, 4]);
  }

  tip(event) {
    const [row, column] = cellAt(event, ...this.method.shape);
    const values = this.tracks.map((track, i) => {
      const value = short(track[row * this.method.shape[1] + column]);
      return this.method.apart ? `${this.method.layers[i].name} ≈ ${value}` : `≈ ${value}`;
    });
    return [`input pixel [${row}, ${column}]`, ...values].join("\n");
  }
}

class LevelPanel extends Panel {
  async draw(step) {
    const { layers, shape } = this.method;
    const best = this.arrays[`${this.number}/best_tiles`];
    const unseen = best ? undefined : this.arrays[`${this.number}/unseen`];
    const position = about.positions[step];
    this.setShape(...shape);
    this.sheet ??= await loadImage(about.art.sheet);
    const level = { tiles: this.arrays.tiles, rows: shape[0], columns: shape[1], position, opacity: this.settings.opacity };
    drawLevel(this.canvas, this.sheet, about.look, { ...level, map: this.tracks[0], layers, unseen, best });
    this.legend.replaceChildren(...levelLegend(layers, about.look, { agent: position, unseen: unseen?.includes(1) }));
  }

  tip(event) {
    const [row, column] = cellAt(event, ...this.method.shape);
    const cell = row * this.method.shape[1] + column;
    const best = this.arrays[`${this.number}/best_tiles`];
    const lines = [`${capital(about.art.names[this.arrays.tiles[cell]])} at row ${row + 1}, column ${column + 1}`];
    lines.push(short(this.tracks[0][cell]) + (best ? ` as ${about.art.names[best[cell]]}` : ""));
    return lines.join("\n");
  }
}

class VectorPanel extends Panel {
  static MOST = 24;
  static HISTORY = 96;

  async draw(step) {
    const past = [];
    for (let t = Math.max(0, step + 1 - VectorPanel.HISTORY); t <= step; t++) past.push(tracksOf(this.number, await arraysAt(t), t)[0]);
    this.features ??= largest(this.tracks[0].map(Math.abs)).slice(0, VectorPanel.MOST).sort((a, b) => a - b);
    this.canvas.style.height = `${34 * this.features.length + 24}px`;
    const context = sharpContext(this.canvas);
    const [names, half] = [112, (this.canvas.clientWidth - 124) / 2];
    const paint = (colour, ...box) => Object.assign(context, { fillStyle: colour }).fillRect(...box);
    const write = (colour, ...text) => Object.assign(context, { fillStyle: theme(colour) }).fillText(...text);
    Object.assign(context, { font: `13px ${getComputedStyle(this.canvas).fontFamily}`, textBaseline: "middle" });
    write("soft", "now", names + half / 2 - 12, 10);
    write("soft", `last ${VectorPanel.HISTORY} steps`, names + half + 12, 10);
    const [well, width] = [theme("well"), half / VectorPanel.HISTORY];
    this.features.forEach((feature, row) => {
      const y = 24 + 34 * row;
      write("ink", about.featureNames[feature], 0, y + 14, names - 6);
      for (const x of [names, names + half + 12]) paint(well, x, y, half, 28);
      for (const layer of this.method.layers) {
        const amount = (values) => strength(values[feature], layer, { gamma: 1 });
        paint(rgb(layer.colour), names + half / 2, y + 3, ((layer.sign || 1) * amount(this.tracks[0]) * half) / 2, 22);
        past.forEach((values, t) => paint(rgb(layer.colour, amount(values)), names + 12 + 2 * half - (past.length - t) * width, y, width, 28));
      }
      paint(theme("soft"), names + half / 2 - 0.5, y, 1, 28);
    });
    this.legend.replaceChildren(...this.method.layers.map((layer) => legendKey("", `background:${rgb(layer.colour)}`, layer.name)));
  }

  tip(event) {
    const feature = this.features?.[Math.floor((event.offsetY - 24) / 34)];
    if (feature === undefined) return "";
    return `${about.featureNames[feature]} is ${short(this.arrays.features[feature])}\nattribution ${short(this.tracks[0][feature])}`;
  }
}
