// The bar that shows what nobody has acknowledged yet.

import { json } from "./api.js";
import { call } from "./calling.js";
import { $, REACTION_MS, setText } from "./dom.js";
import { linkTo } from "./viewer.js";
import { headline, joined, utcTime } from "./wording.js";

const OUTAGE_MS = 5000;
const REMARK_MS = 5000;
let alarms = { count: 0, newest: [] };
let outage = null; // This page's own alarm, which a service that does not answer cannot store.
let shown = []; // The alarms that the bar has shown lately, each with the time that it came.
let refreshes = 0;
let remark = { text: "", untilMs: 0 };

function render() {
  const own = outage && !outage.acknowledged && performance.now() - outage.sinceMs >= OUTAGE_MS ? [outage] : [];
  const stored = alarms.newest.map((it) => ({ ...it, text: headline(it) }));
  const [all, count] = [[...own, ...stored], own.length + alarms.count];
  const [top] = all;
  if (!top) shown = [];
  else if (top.id !== shown.at(-1)?.id) shown = [...shown.slice(-20), { id: top.id, atMs: performance.now() }];
  $("#alarm").classList.toggle("sounding", count > 0);
  setText($("#alarm-count"), count ? String(count) : "");
  setText($("#alarm-text"), top?.text ?? (outage ? "Alarms cannot be seen now" : "Nothing to acknowledge"));
  const remarking = performance.now() < remark.untilMs && remark.text;
  setText($("#alarm-detail"), top ? remarking || joined(utcTime(top.utc), top.reason) : "");
  if (top?.event === "alert") linkTo($("#alarm-text"), top.id);
  else Object.assign($("#alarm-text"), { onclick: null }).removeAttribute("href");
  [$("#acknowledge").hidden, $("#acknowledge-all").hidden] = [!top, count < 2 || own.length > 0];
  call(count, all);
}

export async function refreshAlarms() {
  const refresh = ++refreshes;
  const answer = await json("/api/alarms", { limit: 5 });
  if (refresh === refreshes) alarms = answer;
  render();
}

export function endOutage() {
  outage = null;
  render();
}

export function noteOutage(reason) {
  const utc = new Date().toISOString();
  outage ??= { id: utc, utc, sinceMs: performance.now() };
  outage.text = reason;
  render();
}

// An alarm that has only just replaced another was not seen by whoever clicks, and goes on sounding.
async function acknowledge(click, earlier) {
  if (click.detail > 1) return; // A double click is one click.
  const { id } = shown.findLast(({ atMs }) => performance.now() - atMs >= REACTION_MS) ?? shown[0];
  let text = id === shown.at(-1).id ? "" : "This one has just come, and still waits.";
  try {
    if (id === outage?.id) outage.acknowledged = true;
    else await json(`/api/alarms/${id}/acknowledge`, { earlier }, { method: "POST" }).then(refreshAlarms);
    shown = [];
  } catch (error) {
    text = `Not acknowledged. ${error.message}`;
  }
  remark = { text, untilMs: performance.now() + REMARK_MS };
  render();
}

$("#acknowledge").onclick = (click) => acknowledge(click, false);
$("#acknowledge-all").onclick = (click) => acknowledge(click, true);
