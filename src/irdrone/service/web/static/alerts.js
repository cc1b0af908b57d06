// The list of alerts and cautions: its pages, its filters, and keeping its rows still under the pointer.

import { createRow, hasJustMoved, updateRow } from "./alert-row.js";
import { json } from "./api.js";
import { $, setText } from "./dom.js";
import { go, onPlace, place, restoreScroll } from "./place.js";

const PAGE = 20;
const NEWEST = { before: undefined, after: undefined, until: undefined };
let rows = new Map();
let shownQuery = null;
let refreshes = 0;

function queryOf({ camera, cautions, before, after, until }) {
  const seconds = Date.parse(until) / 1000;
  // It takes in the whole of its last second.
  return { camera, cautions: cautions !== "no", before, after, until: isNaN(seconds) ? undefined : seconds + 0.999 };
}

async function fetchPage(query) {
  const alerts = await json("/api/alerts", { ...query, limit: PAGE });
  const paged = Object.keys(NEWEST).some((key) => query[key] !== undefined);
  const any = async (side) => (await json("/api/alerts", { ...query, ...NEWEST, ...side, limit: 1 })).length > 0;
  const newer = paged && alerts.length > 0 && (await any({ after: alerts[0].id }));
  const older = alerts.length === PAGE && (await any({ before: alerts.at(-1).id }));
  return { alerts, paged, newer, older };
}

// `turning` says that the operator asked for other rows.
export async function refreshAlerts(turning = false) {
  const [query, refresh] = [queryOf(place()), ++refreshes];
  const { alerts, paged, newer, older } = await fetchPage(query);
  if (refresh !== refreshes) return;
  if (query.after && !newer) return go(NEWEST, { replace: true });
  turning ||= shownQuery !== JSON.stringify(query);
  shownQuery = JSON.stringify(query);
  const arrived = alerts.filter(({ id }) => !rows.has(id)).length;
  // The rows stay where they are while someone is aiming at one.
  const held = !turning && ($("#alerts:hover") || $("#alerts :focus-visible"));
  if (held) {
    for (const alert of alerts) if (rows.has(alert.id)) updateRow(rows.get(alert.id), alert);
  } else {
    const old = [...rows.keys()].join();
    const rowOf = (alert) => rows.get(alert.id) ?? createRow(alert, rows.size > 0 && !turning, () => refreshes++);
    rows = new Map(alerts.map((alert) => [alert.id, updateRow(rowOf(alert), alert)]));
    if ([...rows.keys()].join() !== old) $("#alerts").replaceChildren(...rows.values());
    setText($("#list-note"), rows.size ? "" : paged ? "No alerts up to then." : "No alerts.");
    [$("#newest").disabled, $("#newer").disabled, $("#older").disabled] = [!paged, !newer, !older];
  }
  $("#arrived").hidden = !(held && arrived);
  setText($("#arrived"), `Show ${arrived}${arrived === PAGE ? "+" : ""} new`);
  restoreScroll();
  for (const row of rows.values()) hasJustMoved(row);
}

export function offerCameras(names) {
  // A link may name a camera that the site no longer has.
  for (const name of new Set([...names, place().camera].filter(Boolean))) $("#filter").add(new Option(name, name));
  showFilters();
}

function showFilters() {
  const { camera = "", cautions } = place();
  $("#filter").value = camera;
  $("#cautions").checked = cautions !== "no";
  const { until } = queryOf(place());
  $("#until").value = until === undefined ? "" : new Date(1000 * until).toISOString().slice(0, 19);
}

function turn(changes) {
  go({ ...NEWEST, ...changes });
  const hidden = $("header").offsetHeight - $("#history").getBoundingClientRect().top;
  if (hidden > 0) scrollBy(0, -hidden - 8);
}

async function reload(turning) {
  await refreshAlerts(turning).catch((error) => setText($("#list-note"), error.message));
}

onPlace(() => {
  showFilters();
  reload(false);
});
$("#older").onclick = () => turn({ before: [...rows.keys()].at(-1) });
$("#newer").onclick = () => turn({ after: [...rows.keys()][0] });
$("#newest").onclick = () => turn({});
$("#arrived").onclick = () => reload(true);
$("#filter").onchange = () => turn({ camera: $("#filter").value || undefined, until: place().until });
$("#cautions").onchange = () => go({ cautions: $("#cautions").checked ? undefined : "no" });
$("#find").onsubmit = (event) => {
  event.preventDefault();
  const time = $("#until").value; // It leaves out seconds that are 0, and then the whole minute is meant.
  turn({ until: time ? `${time.padEnd(19, ":59")}Z` : undefined });
};
