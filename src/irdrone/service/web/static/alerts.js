import { $, address, fromTemplate, json } from "./common.js";

const PAGE = 20;
const FRESH_S = 60;
const REACTION_MS = 1000;
const places = new WeakMap();
let items = new Map();
let before = null;
let refreshes = 0;
let turning = false;

// Notes where a row is on the page, and says whether it came there too lately for a click to have been aimed at it.
function hasJustMoved(item) {
  const top = Math.round(item.getBoundingClientRect().top + scrollY);
  const { top: oldTop, at } = places.get(item);
  places.set(item, { top, at: Math.abs(top - (oldTop ?? top)) > item.offsetHeight / 2 ? performance.now() : at });
  return performance.now() - places.get(item).at < REACTION_MS;
}

function play(alert) {
  const [video, image] = [$("#player video"), $("#player img")];
  $("#player-title").textContent = `${alert.source} · ${new Date(1000 * alert.time).toLocaleString()}`;
  [video.hidden, image.hidden] = [!alert.clip, Boolean(alert.clip)];
  (alert.clip ? video : image).src = address(alert.clip ?? alert.snapshot);
  $("#player").showModal();
}

async function mark(item, alert, click) {
  if (click.detail > 1 || item.ariaBusy) return; // A double click is one click.
  if (hasJustMoved(item)) return ($(".note", item).textContent = "The list moved. Click again.");
  item.ariaBusy = "true";
  try {
    const { negatives } = await json(`/api/alerts/${alert.id}/not-a-drone`, {}, alert.not_a_drone ? "DELETE" : "PUT");
    $(".note", item).textContent = alert.not_a_drone ? "" : `Frames saved as negatives: ${negatives}`;
    update(item, { ...alert, not_a_drone: !alert.not_a_drone });
    refreshes++; // An answer that is on its way has the old mark.
  } catch (error) {
    $(".note", item).textContent = error.message;
  }
  item.ariaBusy = null;
}

function create(alert) {
  const item = fromTemplate("alert");
  places.set(item, { at: items.size && !turning ? performance.now() : -Infinity }); // It takes another's place.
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
  markButton.textContent = alert.not_a_drone ? "Undo" : "Not a drone"; // A longer text would wrap, and move the rows.
  markButton.ariaLabel = alert.not_a_drone ? "Undo “not a drone”" : null;
  markButton.disabled = alert.recording;
  markButton.onclick = (click) => mark(item, alert, click);
  item.classList.toggle("marked", alert.not_a_drone);
  item.classList.toggle("fresh", !alert.not_a_drone && Date.now() / 1000 - alert.time < FRESH_S);
  return item;
}

export async function refreshAlerts() {
  const [camera, refresh] = [$("#filter").value, ++refreshes];
  const found = await json("/api/alerts", { limit: PAGE + 1, ...(before && { before }), ...(camera && { camera }) });
  if (refresh !== refreshes) return;
  const shown = found.slice(0, PAGE);
  const arrived = shown.filter(({ id }) => !items.has(id)).length;
  // The rows stay where they are while someone is aiming at one.
  const held = !turning && ($("#alerts:hover") || $("#alerts :focus-visible"));
  if (held) {
    for (const alert of found) if (items.has(alert.id)) update(items.get(alert.id), alert);
  } else {
    const old = [...items.keys()].join();
    items = new Map(shown.map((alert) => [alert.id, update(items.get(alert.id) ?? create(alert), alert)]));
    if ([...items.keys()].join() !== old) $("#alerts").replaceChildren(...items.values());
    $("#no-alerts").hidden = items.size > 0;
    $("#older").hidden = found.length <= PAGE;
    $("#newest").hidden = !before;
  }
  $("#arrived").hidden = !(held && arrived);
  $("#arrived").textContent = `Show ${arrived}${arrived === PAGE ? "+" : ""} new`;
  for (const item of items.values()) hasJustMoved(item);
  turning = false;
}

function turnTo(id) {
  [before, turning] = [id, true];
  refreshAlerts();
}

$("#older").onclick = () => turnTo([...items.keys()].at(-1));
$("#newest").onclick = $("#arrived").onclick = $("#filter").onchange = () => turnTo(null);
$("#player").onclose = () => $("#player video").pause();
