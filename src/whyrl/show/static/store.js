// The episode's arrays, unpacked a block of steps at a time.

const about = JSON.parse($("about").textContent);
const TYPES = { uint8: Uint8Array, int8: Int8Array, float32: Float32Array };
const KEPT_BLOCKS = 10;
const packedBlocks = document.querySelectorAll("script.block");
const blocks = new Map();

const sizeOf = (shape) => shape.reduce((a, b) => a * b, 1);

async function unpack(text, { shape, type, delta }) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  const values = new TYPES[type](await new Response(stream).arrayBuffer());
  const size = sizeOf(shape);
  if (delta) for (let i = size; i < values.length; i++) values[i] += values[i - size];
  return values;
}

function block(number) {
  const read = async ([name, text]) => [name, await unpack(text, about.series[name])];
  const found =
    blocks.get(number) ??
    Promise.all(Object.entries(JSON.parse(packedBlocks[number].textContent)).map(read)).then(Object.fromEntries);
  blocks.delete(number);
  blocks.set(number, found);
  if (blocks.size > KEPT_BLOCKS) blocks.delete(blocks.keys().next().value);
  return found;
}

/** Every series' array at one step. */
async function arraysAt(step) {
  const at = step % about.block;
  return Object.fromEntries(
    Object.entries(await block(Math.floor(step / about.block))).map(([name, values]) => {
      const size = sizeOf(about.series[name].shape);
      return [name, values.subarray(at * size, (at + 1) * size)];
    }),
  );
}

/** One method's signed maps at a step, in their own units. */
function tracksOf(number, arrays, step) {
  const { shape, levels } = about.methods[number];
  const [stored, size] = [arrays[number], sizeOf(shape)];
  const count = stored.length / size;
  return Array.from({ length: count }, (_, track) => {
    const values = Float32Array.from(stored.subarray(track * size, (track + 1) * size));
    const unit = about.methods[number].peaks[step * count + track] / levels ** 2;
    return levels ? values.map((root) => root * Math.abs(root) * unit) : values;
  });
}
