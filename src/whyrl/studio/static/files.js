"use strict";
// Opening and saving levels, and exporting a run.

let opening = null; // The files last chosen: { files, number, legend, answer }.

function download(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

/** The files' contents by name, for the server. */
async function contentsOf(chosen) {
  if (chosen.reduce((total, file) => total + file.size, 0) > setup.limits.bytes) {
    throw new Error(`Cannot open ${chosen[0].name}: it is over the limit of ${setup.limits.bytes >> 20} MiB.`);
  }
  return Object.fromEntries(await Promise.all(chosen.map(async (file) => [file.name, await inBase64(file)])));
}

async function openFiles(chosen) {
  const files = await contentsOf(chosen);
  const answer = await ask("open", { files });
  const needsChoice = answer.titles.length > 1 || answer.unknown?.length || (answer.fault && answer.missing);
  if (answer.fault && !needsChoice) throw new Error(answer.fault);
  opening = { files, number: 1, legend: {}, answer };
  $("chooser-legend").replaceChildren();
  if (needsChoice) showChooser();
  else await takeOpened();
}

/** A map's tileset, or a project's level, often lies in another folder and cannot be chosen along with it. */
async function addFiles(chosen) {
  Object.assign(opening, { files: { ...opening.files, ...(await contentsOf(chosen)) }, legend: {} });
  $("chooser-legend").replaceChildren();
  await rereadChosen();
}

function takeOpened() {
  const { tiles, position, locks, criteria, read, titles } = opening.answer;
  stopRun();
  work.restart({ tiles, position, locks, criteria: Object.keys(criteria).length ? criteria : undefined });
  tell(read, titles.length > 1);
  return update();
}

/** Say what was read, or changed on the way in. No text takes the line away. */
function tell(text = "", hasOthers = false) {
  $("read").hidden = !text;
  $("read").firstChild.textContent = text;
  $("another").hidden = !hasOthers;
}

function showChooser() {
  const { name, titles } = opening.answer;
  $("chooser-title").textContent = titles.length > 1 ? `${name} holds ${titles.length} levels` : name;
  const label = (title, number) => (title && title !== String(number) ? `Level ${number}: “${title}”` : `Level ${number}`);
  $("chooser-level").replaceChildren(...titles.map((title, i) => new Option(label(title, i + 1), i + 1)));
  Object.assign($("chooser-level"), { hidden: titles.length < 2, value: opening.number });
  $("chooser").returnValue = "";
  $("chooser").showModal();
  showChosen();
}

function showChosen() {
  const { tiles, read, fault, missing, unknown = [] } = opening.answer;
  Object.assign($("chooser-add"), { hidden: !missing, textContent: `Add ${missing}…` });
  Object.assign($("chooser-text"), { textContent: fault ?? read, className: fault ? "small fault" : "small" });
  $("chooser-open").disabled = $("chooser-picture").hidden = !tiles;
  if (tiles) drawThumbnail($("chooser-picture"), tiles);
  const asked = legendBoxes().map((box) => box.name);
  $("chooser-legend").append(...unknown.filter((key) => !asked.includes(key)).map(legendEntry));
  $("chooser-rest").hidden = unknown.length < 2;
  $("chooser-rest").control.replaceChildren(...meanings());
}

function meanings() {
  return [new Option("?", ""), ...[...setup.art.names, "nothing"].map((name) => new Option(name))];
}

const legendBoxes = () => [...$("chooser-legend").querySelectorAll("select")];

/** Lets the designer say which tile a strange symbol or number is. */
function legendEntry(key) {
  return element("label", {}, `${key} is`, element("select", { name: key, onchange: takeLegend }, ...meanings()));
}

function takeLegend() {
  const answered = legendBoxes().filter((box) => box.value);
  opening.legend = Object.fromEntries(answered.map((box) => [box.name, box.value]));
  return rereadChosen();
}

function fillLegend({ target }) {
  for (const box of legendBoxes()) box.value ||= target.value;
  return takeLegend();
}

const rereadChosen = oneAtATime(async () => {
  const { files, number, legend } = opening;
  $("chooser-open").disabled = true;
  opening.answer = await ask("open", { files, number, legend });
  showChosen();
});

async function saveLevel() {
  const format = $("save").value;
  $("save").value = "";
  const { files } = await ask("save", { format });
  for (const [name, content] of Object.entries(files)) download(name, Uint8Array.from(atob(content), (byte) => byte.charCodeAt(0)));
}

async function exportRun() {
  const run = runForExport();
  Object.assign($("export"), { disabled: true, ariaBusy: true });
  try {
    download("run.html", (await ask("export", { run })).text);
  } finally {
    Object.assign($("export"), { disabled: false, ariaBusy: false });
  }
}

function connectPicker(button, input, take) {
  button.onclick = () => input.click();
  input.onchange = () => input.files.length && take([...input.files]).finally(() => (input.value = ""));
}

function connectFiles() {
  connectPicker($("open"), $("file"), openFiles);
  connectPicker($("chooser-add"), $("companion"), addFiles);
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    const dropped = [...event.dataTransfer.files];
    if (!dropped.length) return;
    event.preventDefault();
    return $("chooser").open ? addFiles(dropped) : openFiles(dropped);
  };
  $("chooser-rest").onchange = fillLegend;
  $("another").onclick = showChooser;
  $("chooser-level").onchange = () => {
    opening.number = Number($("chooser-level").value);
    return rereadChosen();
  };
  $("chooser").onclose = () => $("chooser").returnValue === "open" && takeOpened();
  $("save").onchange = saveLevel;
  $("export").onclick = exportRun;
}
