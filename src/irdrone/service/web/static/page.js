// Asks the service for its state each second, and hands that to the parts of the page.

import { endOutage, noteOutage, refreshAlarms } from "./alarms.js";
import { offerCameras, refreshAlerts } from "./alerts.js";
import { NO_ANSWER, json, repeat } from "./api.js";
import { showCameras, showCamerasUnknown } from "./cameras.js";
import "./check.js";
import { showHealth, showHealthUnknown } from "./health.js";
import { showPlan } from "./plan.js";
import { showRefused } from "./refused.js";
import { askForToken, stopAsking } from "./token.js";
import { refreshViewer } from "./viewer.js";

const LATE_MS = 2000;
let cameras = null;
let busy = false;

function showUnknown(reason) {
  showHealthUnknown(reason);
  showCamerasUnknown(reason);
  showPlan((cameras ?? []).map((camera) => ({ ...camera, state: "unknown" })), []);
  noteOutage(reason);
}

function show(status, tracks) {
  const names = (list) => list.map(({ name }) => name);
  if (!cameras) offerCameras(names(status.cameras));
  else if (JSON.stringify(names(cameras)) !== JSON.stringify(names(status.cameras))) return location.reload();
  cameras = status.cameras;
  stopAsking();
  endOutage();
  showCameras(cameras);
  showHealth(status);
  showPlan(cameras, tracks);
}

// The alarms wait for none of these. If one fails, the next round finds out why.
async function refreshDetails(receivers) {
  if (busy || document.hidden) return;
  busy = true;
  await Promise.allSettled([refreshAlerts(), refreshViewer(), showRefused(receivers)]);
  busy = false;
}

repeat(1000, async () => {
  // A service that hangs refuses nothing, and a request waits long before it gives up.
  const watchdog = setInterval(() => showUnknown(NO_ANSWER), LATE_MS);
  try {
    const [status, tracks] = await Promise.all([json("/api/status"), json("/api/tracks"), refreshAlarms()]);
    show(status, tracks);
    refreshDetails(status.receivers);
  } catch (error) {
    showUnknown(error.message);
    if (error.status === 401) askForToken();
  } finally {
    clearInterval(watchdog);
  }
});
