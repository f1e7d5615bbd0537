// The episode's arrays and words, unpacked a block of steps at a time. show/packing.py packs them.

const about = JSON.parse($("about").textContent);
const TYPES = { uint8: Uint8Array, int8: Int8Array, float32: Float32Array };
const KEPT_BLOCKS = 8;
const packedBlocks = document.querySelectorAll("script.block");
const blocks = new Map();

const sizeOf = (shape) => shape.reduce((a, b) => a * b, 1);
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

function inflate(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")));
}

/** For each coding: from a block's bytes to a list with an entry for each step. */
const DECODERS = {
  plain(buffer, { shape, type }, count) {
    const [values, size] = [new TYPES[type](buffer), sizeOf(shape)];
    return times(count, (t) => values.subarray(t * size, (t + 1) * size));
  },
  sparse(buffer, { shape }, count) {
    const [bytes, size] = [new Int8Array(buffer), sizeOf(shape)];
    const maps = times(count, () => new Int8Array(size));
    let next = Math.ceil((size * count) / 8);
    for (let i = 0; i < size * count; i++) {
      const isSet = bytes[i >> 3] & (128 >> (i & 7));
      if (isSet) maps[i % count][Math.floor(i / count)] = bytes[next++];
    }
    return maps;
  },
  changes(buffer, { shape: [rows, columns, channels = 1] }, count) {
    const [bytes, flagBytes] = [new Uint8Array(buffer), Math.ceil((rows * columns) / 8)];
    const picture = new Uint8Array(rows * columns * channels);
    let next = count * flagBytes;
    return times(count, (t) => {
      for (let i = 0; i < flagBytes; i++) {
        const flags = bytes[t * flagBytes + i];
        for (let bit = 0; flags && bit < 8; bit++) {
          if (!(flags & (128 >> bit))) continue;
          for (let c = 0; c < channels; c++) picture[(8 * i + bit) * channels + c] = bytes[next++];
        }
      }
      return picture.slice();
    });
  },
  jpeg(buffer, _, count) {
    let end = 4 * count;
    return [...new Uint32Array(buffer, 0, count)].map((length) => new Blob([buffer.slice(end, (end += length))]));
  },
};

async function unpack(number) {
  const { words, ...packed } = JSON.parse(packedBlocks[number].textContent);
  const lists = { words: await inflate(words).json() };
  const read = async ([name, text]) => {
    const series = about.series[name];
    lists[name] = DECODERS[series.coding](await inflate(text).arrayBuffer(), series, lists.words.length);
  };
  await Promise.all(Object.entries(packed).map(read));
  return lists;
}

function blockOf(step) {
  const number = Math.floor(Math.min(step, about.steps - 1) / about.block);
  const found = blocks.get(number) ?? unpack(number);
  blocks.delete(number);
  blocks.set(number, found);
  if (blocks.size > KEPT_BLOCKS) blocks.delete(blocks.keys().next().value);
  return found;
}

/** One step's `words`, and its entry of every series. */
async function dataAt(step) {
  const lists = Object.entries(await blockOf(step));
  return Object.fromEntries(lists.map(([name, list]) => [name, list[step % about.block]]));
}

/** One series' entries at the `count` steps that end with this one. */
async function historyOf(name, step, count) {
  const entries = [];
  for (let t = Math.max(0, step + 1 - count); t <= step; t++) entries.push((await blockOf(t))[name][t % about.block]);
  return entries;
}

function toCanvas(values, [rows, columns, channels = 1]) {
  const image = new ImageData(columns, rows);
  const stride = channels > 1 ? 1 : 0;
  for (let i = 0, at = 0; i < rows * columns; i++, at += channels) {
    image.data[4 * i] = values[at];
    image.data[4 * i + 1] = values[at + stride];
    image.data[4 * i + 2] = values[at + 2 * stride];
    image.data[4 * i + 3] = channels === 4 ? values[at + 3] : 255;
  }
  const canvas = element("canvas", { width: columns, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** A series' picture at a step, as something that a canvas can draw. It is made once for all who show it. */
function pictureOf(data, name) {
  const { coding, shape } = about.series[name];
  data.pictures ??= {};
  return (data.pictures[name] ??= coding === "jpeg" ? createImageBitmap(data[name]) : toCanvas(data[name], shape));
}
