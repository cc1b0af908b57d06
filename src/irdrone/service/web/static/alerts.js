import { $, address, fromTemplate, json } from "./common.js";

const PAGE = 20;
const FRESH_S = 60;
let items = new Map();
let before = null;

function play(alert) {
  const [video, image] = [$("#player video"), $("#player img")];
  $("#player-title").textContent = `${alert.source} · ${new Date(1000 * alert.time).toLocaleString()}`;
  [video.hidden, image.hidden] = [!alert.clip, Boolean(alert.clip)];
  (alert.clip ? video : image).src = address(alert.clip ?? alert.snapshot);
  $("#player").showModal();
}

async function mark(item, alert) {
  try {
    const { negatives } = await json(`/api/alerts/${alert.id}/not-a-drone`, {}, alert.not_a_drone ? "DELETE" : "PUT");
    $(".note", item).textContent = alert.not_a_drone ? "" : `Frames saved as negatives: ${negatives}`;
    await refreshAlerts();
  } catch (error) {
    $(".note", item).textContent = error.message;
  }
}

function create(alert) {
  const item = fromTemplate("alert");
  $("h3", item).textContent = `${alert.label} #${alert.track_id} · ${Math.round(100 * alert.confidence)}%`;
  $("time", item).textContent = new Date(1000 * alert.time).toLocaleString();
  $("time", item).dateTime = alert.utc;
  const direction =
    "bearing_deg" in alert && `bearing ${alert.bearing_deg.toFixed(1)}°, elevation ${alert.elevation_deg.toFixed(1)}°`;
  $(".where", item).textContent = [alert.source, alert.zone, direction].filter(Boolean).join(" · ");
  return item;
}

function update(item, alert) {
  const [image, playButton, markButton] = [$("img", item), $(".play", item), $(".mark", item)];
  if (alert.snapshot && image.hidden) image.src = address(alert.snapshot);
  image.hidden = !alert.snapshot;
  $(".thumb", item).disabled = !(alert.clip || alert.snapshot);
  $(".thumb", item).onclick = playButton.onclick = () => play(alert);
  playButton.textContent = alert.clip ? "Play" : alert.recording ? "Recording…" : "No clip";
  playButton.disabled = !alert.clip;
  markButton.textContent = alert.not_a_drone ? "Undo “not a drone”" : "Not a drone";
  markButton.disabled = alert.recording;
  markButton.onclick = () => mark(item, alert);
  item.classList.toggle("marked", alert.not_a_drone);
  item.classList.toggle("fresh", !alert.not_a_drone && Date.now() / 1000 - alert.time < FRESH_S);
  return item;
}

export async function refreshAlerts() {
  const camera = $("#filter").value;
  const found = await json("/api/alerts", { limit: PAGE + 1, ...(before && { before }), ...(camera && { camera }) });
  const old = [...items.keys()].join();
  items = new Map(found.slice(0, PAGE).map((alert) => [alert.id, update(items.get(alert.id) ?? create(alert), alert)]));
  if ([...items.keys()].join() !== old) $("#alerts").replaceChildren(...items.values());
  $("#no-alerts").hidden = items.size > 0;
  $("#older").hidden = found.length <= PAGE;
  $("#newest").hidden = !before;
}

function turnTo(id) {
  before = id;
  refreshAlerts();
}

$("#older").onclick = () => turnTo([...items.keys()].at(-1));
$("#newest").onclick = $("#filter").onchange = () => turnTo(null);
$("#player").onclose = () => $("#player video").pause();
