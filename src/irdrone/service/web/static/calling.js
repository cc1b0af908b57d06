// Reaching an operator who is looking elsewhere: by the tab's title and icon, a sound and a notification.

import { $, setText } from "./dom.js";
import { viewAlert } from "./viewer.js";
import { joined, utcTime } from "./wording.js";

const TITLE = document.title;
const BEEPS_APART_S = 3;
// Not a file, since it is also needed when the service is gone.
const ALARM_ICON = `data:image/svg+xml,${encodeURIComponent(
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><circle cx="8" cy="8" r="8" fill="#e5261f"/>
  <path d="M8 3v6m0 2v2" stroke="#fff" stroke-width="2.5"/></svg>`,
)}`;
const [icon, audio] = [$("link[rel=icon]"), new AudioContext()];
const calmIcon = icon.getAttribute("href");
let nextBeepS = 0;
let notification = null;
let announced = new Set();
let phone = false;

// Browsers give notifications only to https and loopback, and those of phones only to installed apps.
const permission = () => (isSecureContext && "Notification" in window && !phone ? Notification.permission : "denied");

function beep() {
  const now = audio.currentTime;
  if (audio.state !== "running" || now < nextBeepS) return;
  nextBeepS = now + BEEPS_APART_S;
  const [tone, volume] = [new OscillatorNode(audio, { type: "triangle", frequency: 880 }), new GainNode(audio)];
  tone.frequency.setValueAtTime(660, now + 0.25);
  volume.gain.setValueAtTime(0.4, now).setTargetAtTime(0, now + 0.45, 0.02);
  tone.connect(volume).connect(audio.destination);
  tone.start(now);
  tone.stop(now + 0.6);
}

// There is one notification at a time, for the newest alarm. Those that were there before it are not told again.
function notify([newest, ...others]) {
  if (!newest) notification?.close();
  if (!newest || permission() !== "granted") return;
  const known = announced.has(newest.id);
  announced = new Set([...announced, newest.id, ...others.map(({ id }) => id)].slice(-1000));
  if (known) return;
  notification?.close();
  try {
    const body = joined(utcTime(newest.utc), newest.reason, others.length && "More are waiting");
    notification = new Notification(newest.text, { body, tag: newest.id, requireInteraction: true });
  } catch {
    phone = true;
    return;
  }
  notification.onclick = () => {
    window.focus();
    if (newest.event === "alert") viewAlert(newest.id);
  };
}

function offer() {
  const silent = audio.state !== "running";
  $("#enable").hidden = !silent && permission() !== "default";
  setText($("#enable"), silent ? "Turn on sound" : "Notify me");
  $("#no-notifications").hidden = permission() !== "denied";
}

// To be called about once a second. `alarms` are the newest of the `count` that wait.
export function call(count, alarms) {
  document.title = count ? `(${count}) ${alarms[0].text} · ${TITLE}` : TITLE;
  const wanted = count ? ALARM_ICON : calmIcon;
  if (icon.getAttribute("href") !== wanted) icon.href = wanted;
  if (count) beep();
  notify(alarms);
  offer();
}

// A page may make no sound before its first click or key.
for (const gesture of ["click", "keydown"]) addEventListener(gesture, () => audio.resume());
audio.onstatechange = offer;
$("#enable").onclick = () => permission() === "default" && Notification.requestPermission().then(offer);
