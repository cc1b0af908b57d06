// How events are put into words. Times are in UTC, as in the pictures' captions.

const BLIND = { lost: "Camera lost", frozen: "Camera frozen", degraded: "Camera degraded", stalled: "Camera stalled" };

export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const utcTime = (utc) => `${utc.slice(0, 10)} ${utc.slice(11, 19)} UTC`;
export const localTime = (utc) => new Date(utc).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
export const trackName = ({ label, track_id, confidence }) => `${label} #${track_id} · ${Math.round(100 * confidence)}%`;

export const blindness = (state, camera) => BLIND[state] && `${BLIND[state]}: ${camera}`;

export const headline = ({ event, source, label }) =>
  event === "alert" ? `Alert: ${label} at ${source}` : blindness(event.replace("camera_", ""), source);

export function whereabouts({ source, zone, bearing_deg, elevation_deg }) {
  const known = Number.isFinite(bearing_deg);
  return joined(source, zone, known && `bearing ${bearing_deg.toFixed(1)}°, elevation ${elevation_deg.toFixed(1)}°`);
}

export function position({ latitude, longitude, altitude_m, error_m }) {
  const [altitude, error] = [altitude_m, error_m].map(Math.round);
  return `${latitude.toFixed(5)}, ${longitude.toFixed(5)} ± ${error} m, altitude ${altitude} m`;
}
