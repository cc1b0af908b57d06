import { $, fromTemplate, json, request, setBadge, showFrame } from "./common.js";

const svg = $("#canvas svg");
const GRIP_PX = 7;
let camera, zones, chosen, dragged;
let base; // The saved zones that the edits started from: their `keys` and their `tag`.

function shape(name, attributes) {
  const element = document.createElementNS(svg.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

const onScreen = ([x, y]) => [x * svg.clientWidth, y * svg.clientHeight];

function pointOf(event) {
  const { left, top, width, height } = svg.getBoundingClientRect();
  const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
  return shares.map((share) => +Math.min(Math.max(share, 0), 1).toFixed(4));
}

function cornerAt(event) {
  const [x, y] = onScreen(pointOf(event));
  return chosen?.points.find((point) => Math.hypot(onScreen(point)[0] - x, onScreen(point)[1] - y) <= 1.5 * GRIP_PX);
}

function draw() {
  const outlines = zones.map((zone) => shape("polygon", { class: zone.kind, points: zone.points.map(onScreen).join(" ") }));
  const corners = (chosen?.points ?? []).map(onScreen);
  svg.replaceChildren(...outlines, ...corners.map(([cx, cy]) => shape("circle", { class: chosen.kind, cx, cy, r: GRIP_PX })));
}

function row(zone) {
  const item = fromTemplate("zone");
  const [radio, name] = item.querySelectorAll("input");
  setBadge($(".badge", item), zone.kind);
  radio.checked = zone === chosen;
  radio.onchange = () => ((chosen = zone), draw());
  name.value = zone.name ?? "";
  name.oninput = () => (zone.name = name.value.trim() || null);
  $("button", item).onclick = () => show(zones.filter((other) => other !== zone));
  return item;
}

function show(list) {
  [zones, chosen] = [list, list.at(-1)];
  $("#zones").replaceChildren(...zones.map(row));
  draw();
}

async function attempt(action) {
  $("#editor-error").textContent = "";
  await action().catch((error) => ($("#editor-error").textContent = error.message));
}

const keyOf = ({ kind, name, points }) => JSON.stringify([kind, name ?? null, points]);

async function loadSaved() {
  const response = await request("/api/zones", { camera });
  const saved = await response.json();
  base = { keys: saved.map(keyOf), tag: response.headers.get("ETag") };
  return saved;
}

// Apply this editor's additions and removals to what is saved now. A zone that both changed is there twice.
async function merge() {
  const [before, mine] = [base.keys, zones.map(keyOf)];
  const theirs = (await loadSaved()).filter((zone) => mine.includes(keyOf(zone)) || !before.includes(keyOf(zone)));
  show([...theirs, ...zones.filter((zone) => ![...before, ...base.keys].includes(keyOf(zone)))]);
}

async function save() {
  if (zones.some(({ points }) => points.length < 3)) throw new Error("Each zone needs at least three corners.");
  try {
    await request("/api/zones", { camera }, "PUT", zones, { "If-Match": base.tag });
  } catch (error) {
    if (error.status !== 412) throw error;
    await merge();
    throw new Error("Not saved: someone else changed these zones. Check their changes and yours, and save again.");
  }
  $("#editor").close();
}

export async function editZones(name) {
  camera = name;
  $("#editor-title").textContent = `Zones of ${name}`;
  $("#canvas img").removeAttribute("src");
  show(await loadSaved());
  $("#editor").showModal();
  attempt(() => showFrame($("#canvas img"), { camera, plain: true }));
}

svg.onpointerdown = (event) => {
  if (!chosen) return;
  $("#editor-error").textContent = "";
  dragged = cornerAt(event);
  if (!dragged) chosen.points.push((dragged = pointOf(event)));
  svg.setPointerCapture(event.pointerId);
  draw();
};
svg.onpointermove = (event) => dragged && (dragged.splice(0, 2, ...pointOf(event)), draw());
svg.onpointerup = svg.onpointercancel = () => ((dragged = null), draw());
svg.ondblclick = (event) => {
  const corner = cornerAt(event);
  if (corner) chosen.points = chosen.points.filter((point) => point !== corner);
  draw();
};
new ResizeObserver(() => zones && draw()).observe($("#canvas"));

for (const kind of ["watch", "ignore"]) $(`#add-${kind}`).onclick = () => show([...zones, { kind, points: [] }]);
$("#reset").onclick = () => attempt(async () => show(await json("/api/zones", { camera, configured: true })));
$("#save").onclick = (event) => event.detail > 1 || attempt(save);
