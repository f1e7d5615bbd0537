// The forms in which a map is drawn. An adapter in show/adapters names one, and gives it its `spec` and `words`.

const figures = (value) => String(Number(value.toPrecision(3)));

/** Fills the canvas with a picture, and returns its context. */
function paintPicture(canvas, picture) {
  const context = sharpContext(canvas, canvas.clientWidth || 1);
  context.imageSmoothingEnabled = canvas.width < 1.5 * picture.width;
  context.drawImage(picture, 0, 0, canvas.clientWidth, canvas.clientHeight);
  return context;
}

/** Boxes are top, left, bottom and right, as shares of the canvas. White on black shows on any ground. */
function paintOutlines(canvas, boxes) {
  const context = canvas.getContext("2d");
  const pixel = canvas.width / canvas.clientWidth;
  context.resetTransform();
  context.globalAlpha = 1;
  context.beginPath();
  for (const [top, left, bottom, right] of boxes) {
    const [x, y] = [left * canvas.width - 4 * pixel, top * canvas.height - 4 * pixel];
    context.roundRect(x, y, (right - left) * canvas.width + 8 * pixel, (bottom - top) * canvas.height + 8 * pixel, 4 * pixel);
  }
  for (const [strokeStyle, width] of [["#000", 4.5], ["#fff", 2]]) Object.assign(context, { strokeStyle, lineWidth: width * pixel }).stroke();
}

class Form {
  /** `panel` is the number of the panel whose map this is. */
  constructor(spec, panel) {
    Object.assign(this, { spec, panel, hidden: new Set() });
  }

  seriesName(what) {
    return `${this.panel}/${what}/${this.spec.name}`;
  }

  /** Those that are not hidden, on this step's scales. */
  get layers() {
    return this.spec.layers.flatMap((layer, i) => (this.hidden.has(layer) ? [] : [{ ...layer, scale: this.words.scales[i] }]));
  }

  colourOf(layer) {
    return about.palettes[settings().palette][layer.name] ?? layer.colour;
  }

  async show(data, words, step) {
    Object.assign(this, { data, words, map: data[this.seriesName("map")] });
    await this.draw(step);
  }

  /** The row, the column and the flat index at a point of the root, given as shares of its size. */
  cellAt(y, x) {
    const [rows, columns] = this.spec.shape;
    const [row, column] = [Math.min(rows - 1, Math.floor(y * rows)), Math.min(columns - 1, Math.floor(x * columns))];
    return [row, column, row * columns + column];
  }
}

class ImageForm extends Form {
  root = element("canvas", { className: "picture", role: "img" });

  get backdrop() {
    return this.spec.aligned && settings().backdrop === "screen" ? "screen" : `input/${this.spec.name}`;
  }

  get ratio() {
    const [rows, columns] = about.series[this.backdrop].shape;
    return columns / rows;
  }

  /** The stored bytes are shares of the step's peak, on the curve that the eye is shown. */
  valueAt(track, place) {
    const stored = this.map[track * sizeOf(this.spec.shape) + place];
    return stored && Math.sign(stored) * Math.abs(stored / this.spec.levels) ** (1 / about.look.gamma) * this.words.peaks[track];
  }

  async draw() {
    const { opacity } = settings();
    const context = paintPicture(this.root, await pictureOf(this.data, this.backdrop));
    const whole = [0, 0, this.root.clientWidth, this.root.clientHeight];
    const [drained, dimmed] = this.words.muting;
    for (const [mode, amount] of [["saturation", drained], ["source-over", dimmed]]) {
      Object.assign(context, { globalCompositeOperation: mode, fillStyle: rgb([0, 0, 0], amount * opacity) }).fillRect(...whole);
    }
    Object.assign(context, { imageSmoothingEnabled: this.backdrop === "screen", globalAlpha: opacity * this.spec.opacity });
    for (const layer of this.layers.reverse()) context.drawImage(this.glow(layer), ...whole);
    paintOutlines(this.root, this.words.outlines);
  }

  glow(layer) {
    const [size, colour] = [sizeOf(this.spec.shape), this.colourOf(layer)];
    const pixels = new Uint8ClampedArray(4 * size);
    for (let place = 0; place < size; place++) {
      const value = this.valueAt(layer.track, place);
      if (value) pixels.set([...colour, 255 * strength(value, layer, about.look)], 4 * place);
    }
    return toCanvas(pixels, [...this.spec.shape, 4]);
  }

  readout(y, x) {
    const [row, column, place] = this.cellAt(y, x);
    const named = this.words.peaks.length > 1 ? this.spec.layers : [{ name: "counts", track: 0 }];
    const values = named.map(({ name, track }) => `${name} ≈ ${short(this.valueAt(track, place))}`);
    return [`Input pixel [${row}, ${column}]`, ...values].join("\n");
  }
}

class LevelForm extends Form {
  root = element("canvas", { className: "picture", role: "img" });
  sheet = loadImage(this.spec.art.sheet);
  lock = loadImage(this.spec.lock);
  ratio = this.spec.shape[1] / this.spec.shape[0];

  /** A level alone, or with what `more` adds. On the context that is returned, one unit is one tile. */
  async paint(canvas, tiles, more = {}) {
    const [[rows, columns], sheet, lock] = [this.spec.shape, await this.sheet, await this.lock];
    const context = drawLevel(canvas, sheet, about.look, { tiles, rows, columns, ...more });
    for (const [row, column] of more.locked ?? []) context.drawImage(lock, column + 0.02, row + 0.02, 0.4, 0.4);
    return context;
  }

  /** Numbers a canvas's rows and columns, which sentences cite. */
  addRulers(canvas) {
    const ruled = element("div", { className: "ruled" });
    canvas.replaceWith(ruled);
    const numbers = this.spec.rulers.flatMap((list, axis) =>
      list.map((number) => {
        const at = `${(100 * (number - 0.5)) / this.spec.shape[axis]}%`;
        return element("span", { ariaHidden: true, style: axis ? `left:${at};top:-8px` : `top:${at};left:-9px` }, number);
      }),
    );
    ruled.append(canvas, ...numbers);
  }

  get tiles() {
    return this.data[`tiles/${this.spec.name}`];
  }

  async draw() {
    const { map, layers } = this;
    const { position, locked, insets, outlines } = this.words;
    const unseen = this.data[this.seriesName("unseen")];
    await this.paint(this.root, this.tiles, { map, layers, unseen, position, locked, insets, opacity: settings().opacity });
    paintOutlines(this.root, outlines);
  }

  readout(y, x) {
    const [row, column, place] = this.cellAt(y, x);
    const [best, { names }] = [this.data[this.seriesName("best")], this.spec.art];
    const suggested = best && this.map[place] > 0 ? `\nsuggested: ${names[best[place]]}` : "";
    return `${capital(names[this.tiles[place]])} at row ${row + 1}, column ${column + 1}\ncounts ${figures(this.map[place])}${suggested}`;
  }
}

class TableForm extends Form {
  cells = times(sizeOf(this.spec.shape), () => element("div", { className: "cell" }));
  root = this.build();

  build() {
    const { rows, columns, square } = this.spec;
    const heading = (name) => element("div", { className: "heading" }, name);
    const lines = rows.flatMap((name, row) => [heading(name), ...this.cells.slice(row * columns.length, (row + 1) * columns.length)]);
    const style = `--columns:${columns.length}`;
    return element("div", { className: square ? "cells square" : "cells", style }, heading(""), ...columns.map(heading), ...lines);
  }

  draw() {
    const { labels, common, named } = this.words;
    const { layers } = this;
    this.cells.forEach((cell, place) => {
      const layer = layers.find((each) => strength(this.map[place], each, about.look));
      const amount = layer ? strength(this.map[place], layer, about.look) : 0;
      const colour = layer ? rgb(layer.colour, amount * this.spec.opacity * settings().opacity) : "transparent";
      cell.style.setProperty("--heat", colour);
      cell.textContent = labels[place];
      cell.classList.toggle("common", labels[place] === common && amount < 0.3);
      cell.classList.toggle("named", named.includes(place));
    });
  }

  readout(y, x, target) {
    const place = this.cells.indexOf(target);
    if (place < 0) return "";
    const { rows, columns } = this.spec;
    const where = `Row ${rows[Math.floor(place / columns.length)]}, column ${columns[place % columns.length]}`;
    return `${where}\n${this.words.readings[place]}\ncounts ${figures(this.map[place])}`;
  }
}

class RowsForm extends Form {
  lines = [];
  root = element(
    "div",
    { className: "rows" },
    ...[this.spec.heading, "reading", "how much it counts", `last ${this.spec.history} steps`].map((text, column) =>
      element("div", { className: `heading column-${column}` }, text),
    ),
  );

  line(row) {
    if (!this.lines[row]) {
      const [name, reading] = ["name", "reading number soft"].map((className) => element("div", { className }));
      const [fill, amount] = [element("i"), element("span", { className: "number" })];
      const past = element("canvas", { className: "past", width: this.spec.history, height: 1 });
      this.root.append(name, reading, element("div", { className: "signed" }, fill, amount), past);
      this.lines[row] = { name, reading, fill, amount, past };
    }
    return this.lines[row];
  }

  async draw(step) {
    const history = await historyOf(this.seriesName("map"), step, this.spec.history);
    const linear = { gamma: 1 };
    this.words.rows.forEach((place, row) => {
      const { name, reading, fill, amount, past } = this.line(row);
      const layer = this.layers.find((each) => strength(this.map[place], each, linear));
      const width = layer ? 50 * strength(this.map[place], layer, linear) : 0;
      name.textContent = name.title = this.spec.names[place];
      name.classList.toggle("named", this.words.named.includes(place));
      reading.textContent = this.words.readings[row];
      fill.style = `left:${layer?.sign < 0 ? 50 - width : 50}%;width:${width}%;background:${rgb(layer?.colour ?? [0, 0, 0])}`;
      amount.textContent = short(this.map[place]);
      amount.style = layer?.sign < 0 ? "left:calc(50% + 6px)" : "right:calc(50% + 6px)";
      const context = past.getContext("2d");
      context.clearRect(0, 0, past.width, 1);
      for (const each of this.layers) {
        history.forEach((values, t) => {
          context.fillStyle = rgb(each.colour, strength(values[place], each, linear));
          context.fillRect(past.width - history.length + t, 0, 1, 1);
        });
      }
    });
  }

  readout() {
    return "";
  }
}

const FORMS = { image: ImageForm, level: LevelForm, table: TableForm, rows: RowsForm };
