import { refreshAlerts } from "./alerts.js";
import { $, fromTemplate, json, repeat, setBadge, showFrame } from "./common.js";
import { showRefused } from "./refused.js";
import { editZones } from "./zones.js";

const BLIND = ["lost", "frozen", "stalled"];
const cards = new Map();

function addCamera(name) {
  const card = fromTemplate("camera");
  $("h2", card).textContent = name;
  $("button", card).onclick = () => editZones(name);
  $("#cameras").append(card);
  $("#filter").add(new Option(name, name));
  cards.set(name, card);
  const image = $("img", card);
  repeat(200, async () => {
    if (document.hidden) return;
    const live = ["ok", "frozen"].includes($(".badge", card).dataset.state);
    if (live) await showFrame(image, { camera: name });
    image.hidden = !live;
  });
  return card;
}

function showCamera(card, state, reason) {
  setBadge($(".badge", card), state);
  $(".reason", card).textContent = state === "ok" ? "" : `Not watching: ${reason ?? state}`;
}

function showFaults(faults) {
  $("#faults").hidden = !faults.length;
  if ($("#faults").textContent !== faults.join("\n")) $("#faults").textContent = faults.join("\n");
}

function showStatus({ healthy, cameras, receivers, storage }) {
  if (cards.size && JSON.stringify([...cards.keys()]) !== JSON.stringify(cameras.map(({ name }) => name))) {
    return location.reload();
  }
  for (const camera of cameras) {
    const card = cards.get(camera.name) ?? addCamera(camera.name);
    showCamera(card, camera.state, camera.reason);
    const skipped = ((100 * camera.frames_skipped) / camera.frames_received).toFixed(1);
    const latency = Math.round(1000 * camera.latency_p99_s);
    $(".figures", card).textContent = camera.frames_analysed
      ? `${camera.width}×${camera.height} · ${camera.fps} fps · ${skipped}% skipped · 99% within ${latency} ms`
      : "No frames yet";
  }
  const watching = cameras.filter(({ state }) => state === "ok").length;
  const gigabytes = (bytes) => +(bytes / 1e9).toFixed(2);
  setBadge($("#health"), healthy ? "ok" : "bad", healthy ? "healthy" : "needs attention");
  $("#summary").textContent = [
    `${watching} of ${cameras.length} watching`,
    `${gigabytes(storage.used_bytes)} of ${gigabytes(storage.quota_bytes)} GB`,
    ...receivers.map(({ name, waiting }) => `${name}: ${waiting} waiting`),
  ].join(" · ");
  showFaults([
    ...cameras.filter(({ state }) => BLIND.includes(state)).map(({ name, state }) => `Camera ${state}: ${name}`),
    ...Object.entries(storage.faults).map(([part, reason]) => `Storage (${part}): ${reason}`),
    ...storage.damaged.map((name) => `The database was damaged, so alerts and zones may be missing. It is kept as ${name}.`),
    ...receivers.filter(({ fault }) => fault).map(({ name, fault }) => `Cannot deliver to ${name}: ${fault}`),
  ]);
}

repeat(1000, async () => {
  try {
    const status = await json("/api/status");
    showStatus(status);
    await showRefused(status.receivers);
    await refreshAlerts();
  } catch (error) {
    setBadge($("#health"), "bad", "no connection");
    showFaults([`The service does not answer, so this page is out of date (${error.message}).`]);
    for (const card of cards.values()) showCamera(card, "unknown", "the service does not answer");
  }
});
