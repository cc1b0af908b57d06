// One alert, with its snapshot or its clip. It is open while the address names an alert.

import { address, json } from "./api.js";
import { $, attempt, openDialog, setText } from "./dom.js";
import { go, onPlace, place, previousPlace } from "./place.js";
import { localTime, trackName, utcTime, whereabouts } from "./wording.js";

const [viewer, video, image] = [$("#viewer"), $("#viewer video"), $("#viewer img")];
let shownId;

export const viewAlert = (alert, view) => go({ alert, view }, { replace: viewer.open });

export function linkTo(anchor, alertId) {
  anchor.href = address("/", { alert: alertId });
  anchor.onclick = (click) => {
    if (click.ctrlKey || click.metaKey || click.shiftKey) return; // For another tab or window.
    click.preventDefault();
    viewAlert(alertId);
  };
}

function setSource(element, path) {
  element.hidden = !path;
  if (path && element.src !== address(path)) element.src = address(path);
  if (!path) element.removeAttribute("src");
}

function show(alert) {
  const view = place().view === "clip" ? "clip" : "snapshot";
  const path = alert[view];
  setText($("#viewer-title"), trackName(alert) + (alert.not_a_drone ? " · marked “not a drone”" : ""));
  setText($("#viewer-time"), `${utcTime(alert.utc)} (here ${localTime(alert.utc)})`);
  setText($("#viewer-where"), whereabouts(alert));
  const absence = alert.recording ? `The ${view} is still being recorded.` : `No ${view} was kept.`;
  setText($("#viewer-note"), path ? "" : absence);
  setSource(image, view === "snapshot" && path);
  setSource(video, view === "clip" && path);
  if (video.hidden) video.pause();
  for (const name of ["snapshot", "clip"]) $(`#view-${name}`).ariaPressed = String(name === view);
  [$("#download").hidden, $("#full-size").hidden] = [!path, image.hidden];
  if (path) [$("#download").href, $("#full-size").href] = [address(path, { download: true }), address(path)];
  $("#viewer-acknowledge").hidden = !alert.alarm;
  $("#viewer-body").hidden = false;
}

export async function refreshViewer() {
  const id = place().alert;
  if (id !== shownId) {
    shownId = id;
    video.pause();
    video.removeAttribute("src");
    $("#viewer-body").hidden = true;
    setText($("#viewer-title"), "Alert");
    setText($("#viewer-note"), "");
  }
  if (!id) return;
  try {
    const alert = await json(`/api/alerts/${encodeURIComponent(id)}`);
    if (id === shownId) show(alert);
  } catch (error) {
    if (id === shownId) setText($("#viewer-note"), error.message);
  }
}

function followPlace() {
  if (place().alert) openDialog(viewer);
  else viewer.close();
  refreshViewer();
}

onPlace(followPlace);
followPlace();
viewer.onclose = () => {
  if (viewer.open || !place().alert) return;
  if (previousPlace()) history.back();
  else go({ alert: undefined, view: undefined }, { replace: true });
};
$("#view-snapshot").onclick = () => viewAlert(shownId);
$("#view-clip").onclick = () => viewAlert(shownId, "clip");
$("#viewer-acknowledge").onclick = () =>
  attempt($("#viewer-note"), async () => {
    await json(`/api/alarms/${shownId}/acknowledge`, {}, { method: "POST" });
    await refreshViewer();
  });
