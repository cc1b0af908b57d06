// Cameras, bearings and positions from above, with north up. There is no map behind them.

import { $, setLines, shape } from "./dom.js";
import { joined, position, trackName, whereabouts } from "./wording.js";

const [WIDTH, HEIGHT, REACH] = [420, 280, 110]; // All that has a position lies within REACH of the centre.
const [VIEW_LENGTH, SCALE_LENGTH] = [70, 55];
const METRES_PER_DEGREE = 111195;
const OLD_S = 3;

const radians = (degrees) => (degrees * Math.PI) / 180;
const isPlaced = ({ latitude }) => Number.isFinite(latitude);
const towards = ([x, y], bearing, length) => [
  x + length * Math.sin(radians(bearing)),
  y - length * Math.cos(radians(bearing)),
];

// Gives a function from a position to a point of the plan, and the metres in one of its units.
function projection(cameras, targets) {
  const [origin] = cameras;
  const metres = ({ latitude, longitude }) => [
    (((longitude - origin.longitude + 540) % 360) - 180) * METRES_PER_DEGREE * Math.cos(radians(origin.latitude)),
    (origin.latitude - latitude) * METRES_PER_DEGREE,
  ];
  const middle = (values) => (Math.min(...values) + Math.max(...values)) / 2;
  const centre = [0, 1].map((axis) => middle(cameras.map((camera) => metres(camera)[axis])));
  const offset = (place) => metres(place).map((value, axis) => value - centre[axis]);
  const farthest = Math.max(100, ...[...cameras, ...targets].flatMap(offset).map(Math.abs));
  // In round steps, so that the plan does not breathe as a drone flies.
  const decade = 10 ** Math.floor(Math.log10(farthest));
  const unitM = ([1, 1.5, 2, 3, 5, 7, 10].find((step) => step * decade >= farthest) * decade) / REACH;
  return [(place) => offset(place).map((value) => value / unitM), unitM];
}

// `side` is 1 for a text to the right of its point, -1 for one to the left, and 0 for one that is centred.
function label([x, y], text, side = 0, kind = "") {
  const short = text.length > 20 ? `${text.slice(0, 19)}…` : text;
  return shape("text", { x, y, class: kind, "text-anchor": ["end", "middle", "start"][side + 1] }, short);
}

// Cameras on one mast are named at the far ends of their views.
function drawCamera({ name, state, heading_deg, fov_deg }, at, points) {
  const parts = [shape("circle", { cx: at[0], cy: at[1], r: 4 })];
  const aimed = Number.isFinite(heading_deg) && Number.isFinite(fov_deg);
  if (aimed) {
    const [left, right] = [-0.5, 0.5].map((side) => towards(at, heading_deg + side * fov_deg, VIEW_LENGTH));
    parts.push(shape("path", { d: `M${at}L${left}A${VIEW_LENGTH},${VIEW_LENGTH} 0 0 1 ${right}Z` }));
  }
  const crowded = points.some((other) => other !== at && Math.hypot(other[0] - at[0], other[1] - at[1]) < 20);
  if (aimed && crowded) {
    const side = Math.round(Math.sin(radians(heading_deg)));
    parts.push(label(towards([at[0], at[1] + 4], heading_deg, VIEW_LENGTH + 10), name, side));
  } else {
    parts.push(label([at[0], at[1] + 18], name));
  }
  return shape("g", { class: `site ${state === "ok" ? "" : "blind"}` }, shape("title", {}, `${name}: ${state}`), ...parts);
}

const faded = ({ age_s }) => (age_s > OLD_S ? "old" : "");

function drawBearing(track, from) {
  const [[x1, y1], [x2, y2]] = [from, towards(from, track.bearing_deg, 2 * WIDTH)];
  return shape("line", { class: `bearing ${faded(track)}`, x1, y1, x2, y2 });
}

function drawTarget(track, [cx, cy], unitM) {
  const error = shape("circle", { class: "error", cx, cy, r: track.error_m / unitM });
  const text = label([cx, cy - 11], `${track.label}, ${Math.round(track.altitude_m)} m`);
  return shape("g", { class: `target ${faded(track)}` }, error, shape("circle", { cx, cy, r: 4 }), text);
}

function drawScale(unitM) {
  const [x, y] = [10 - WIDTH / 2, HEIGHT / 2 - 10];
  const text = label([x, y - 7], `${Math.round(SCALE_LENGTH * unitM)} m`, 1, "scale");
  return [shape("path", { class: "scale", d: `M${x},${y - 4}v4h${SCALE_LENGTH}v-4` }), text];
}

// Where no camera has a position, those with a heading share the centre, and there is no scale.
export function showPlan(cameras, tracks) {
  const placed = cameras.filter(isPlaced);
  const drawn = placed.length ? placed : cameras.filter(({ heading_deg }) => Number.isFinite(heading_deg));
  $("#plan").hidden = !drawn.length;
  if (!drawn.length) return;
  const newestLast = tracks.filter(isPlaced).sort((one, other) => other.age_s - one.age_s);
  const targets = [...new Map(newestLast.map((track) => [track.target_id, track])).values()];
  const [project, unitM] = placed.length ? projection(placed, targets) : [() => [0, 0], null];
  const points = new Map(drawn.map((camera) => [camera.name, project(camera)]));
  const bearings = tracks.filter(({ source, bearing_deg }) => points.has(source) && Number.isFinite(bearing_deg));
  $("#plan svg").setAttribute("viewBox", [-WIDTH / 2, -HEIGHT / 2, WIDTH, HEIGHT].join(" "));
  $("#plan svg").replaceChildren(
    ...bearings.map((track) => drawBearing(track, points.get(track.source))),
    ...drawn.map((camera) => drawCamera(camera, points.get(camera.name), [...points.values()])),
    ...targets.map((track) => drawTarget(track, project(track), unitM)),
    ...(unitM ? drawScale(unitM) : []),
    label([WIDTH / 2 - 10, 20 - HEIGHT / 2], "N ↑", -1, "scale"),
  );
  const line = (track) =>
    joined(
      trackName(track),
      whereabouts(track),
      isPlaced(track) && position(track),
      faded(track) && `last seen ${Math.round(track.age_s)} s ago`,
    );
  setLines($("#tracks"), tracks.map(line));
}
