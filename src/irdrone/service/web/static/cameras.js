// Each camera's card, with its live picture.

import { repeat, showFrame } from "./api.js";
import { $, fromTemplate, setBadge, setText } from "./dom.js";
import { editZones } from "./zones.js";

const PICTURED = ["ok", "frozen", "degraded", "stalled"];
const OLD_S = 2;
const AT_ONCE = 3; // A browser opens six connections to a host, and the status must not wait for one.
const cards = new Map();

function addCard(name) {
  const element = fromTemplate("camera");
  setText($("h2", element), name);
  $("button", element).onclick = () => editZones(name);
  $("#cameras").append(element);
  cards.set(name, { name, element, state: "connecting", takenMs: null });
  return cards.get(name);
}

function setState(card, state, reason) {
  card.state = state;
  setBadge($(".badge", card.element), state);
  setText($(".reason", card.element), state === "ok" ? "" : reason);
  if (![...PICTURED, "unknown"].includes(state)) card.takenMs = null;
  showAge(card);
}

function showAge({ element, takenMs }) {
  const ageS = takenMs === null ? 0 : (Date.now() - takenMs) / 1000;
  $("img", element).hidden = takenMs === null;
  element.classList.toggle("old", ageS > OLD_S);
  const age = ageS < 120 ? `${Math.floor(ageS)} s` : `${Math.floor(ageS / 60)} min`;
  setText($(".age", element), ageS > OLD_S ? `This picture is ${age} old` : "");
}

export function showCameras(cameras) {
  for (const { name, state, reason, ...figures } of cameras) {
    const card = cards.get(name) ?? addCard(name);
    setState(card, state, `${state === "degraded" ? "Cannot see well" : "Not watching"}: ${reason ?? state}`);
    const skipped = ((100 * figures.frames_skipped) / figures.frames_received).toFixed(1);
    const latency = Math.round(1000 * figures.latency_p99_s);
    const size = `${figures.width}×${figures.height}`;
    const line = `${size} · ${figures.fps} fps · ${skipped}% skipped · 99% within ${latency} ms`;
    setText($(".figures", card.element), figures.frames_analysed ? line : "No frames yet");
  }
}

export function showCamerasUnknown(reason) {
  for (const card of cards.values()) {
    setState(card, "unknown", reason);
    setText($(".figures", card.element), "No figures");
  }
}

function isInSight({ element }) {
  const { top, bottom } = element.getBoundingClientRect();
  return !document.hidden && bottom > -innerHeight / 2 && top < 1.5 * innerHeight;
}

async function loadPictures(queue) {
  for (let card; (card = queue.shift()); ) {
    const askedMs = Date.now(); // Unlike performance.now(), it runs on while the computer sleeps.
    try {
      card.takenMs = askedMs - 1000 * (await showFrame($("img", card.element), { camera: card.name }));
    } catch {
      // The last picture stays, and grows old.
    }
    showAge(card);
  }
}

repeat(200, async () => {
  const queue = [...cards.values()].filter((card) => PICTURED.includes(card.state) && isInSight(card));
  await Promise.all(Array.from({ length: AT_ONCE }, () => loadPictures(queue)));
});
setInterval(() => cards.forEach(showAge), 250);
