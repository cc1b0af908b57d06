// Drawing zones and moving their corners, with a mouse or a finger.

import { $, shape } from "./dom.js";

const svg = $("#canvas svg");
const fingers = matchMedia("(any-pointer: coarse), (max-width: 600px)");
const gripPx = () => (fingers.matches ? 22 : 12);

const onScreen = ([x, y]) => [x * svg.clientWidth, y * svg.clientHeight];
const distancePx = (a, b) => Math.hypot(...onScreen([a[0] - b[0], a[1] - b[1]]));
const inFrame = (point) => point.map((share) => +Math.min(Math.max(share, 0), 1).toFixed(4));

function pointOf(event) {
  const { left, top, width, height } = svg.getBoundingClientRect();
  return [(event.clientX - left) / width, (event.clientY - top) / height];
}

// The index of the nearest of `points`, or -1 if none is within reach.
function nearest(points, point, reachPx) {
  const distances = points.map((other) => distancePx(other, point));
  return Math.min(...distances) <= reachPx ? distances.indexOf(Math.min(...distances)) : -1;
}

// The `index` of the edge under `point`, if there is one, and the `point` on it.
function edgeAt(corners, point, closed) {
  const closest = corners.slice(0, closed ? undefined : -1).map((start, index) => {
    const end = corners[(index + 1) % corners.length];
    const [[ex, ey], [px, py]] = [end, point].map(([x, y]) => onScreen([x - start[0], y - start[1]]));
    const along = Math.min(Math.max((px * ex + py * ey) / (ex * ex + ey * ey) || 0, 0), 1);
    return start.map((value, axis) => value + along * (end[axis] - value));
  });
  const index = nearest(closest, point, gripPx() * 0.6);
  return index < 0 ? null : { index, point: closest[index] };
}

function holds({ points }, [x, y]) {
  const crossed = points.filter(([x1, y1], index) => {
    const [x2, y2] = points.at(index - 1);
    return y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1);
  });
  return crossed.length % 2 === 1;
}

export function draw({ zones, chosen, corner, drawing }) {
  const outline = ({ kind, points }, index) =>
    shape(drawing && index === chosen ? "polyline" : "polygon", { class: kind, points: points.map(onScreen).join(" ") });
  const handle = ([cx, cy], index) =>
    shape(
      "g",
      { class: `${zones[chosen].kind} ${index === corner ? "picked" : ""}` },
      shape("circle", { class: "handle", cx, cy, r: gripPx() }),
      shape("circle", { cx, cy, r: 3 }),
    );
  svg.replaceChildren(...zones.map(outline), ...(zones[chosen]?.points ?? []).map(onScreen).map(handle));
}

// Lets the pointer change the `draft`.
export function listen(draft) {
  let drag = null;
  let added = []; // Whether each of the last two presses added a corner.

  function press(point) {
    const { zones, chosen, drawing } = draft.state;
    const { corners } = draft;
    const corner = nearest(corners, point, gripPx());
    if (corner >= 0) return draft.choose(chosen, corner);
    const edge = edgeAt(corners, point, !drawing);
    if (edge) return draft.addCorner(edge.index + 1, inFrame(edge.point));
    if (drawing) return draft.addCorner(corners.length, inFrame(point));
    const edged = zones.findLastIndex(({ points }) => edgeAt(points, point, true));
    const inside = zones.findLastIndex((zone) => holds(zone, point));
    draft.choose([edged, inside].find((index) => index >= 0) ?? chosen);
  }

  svg.onpointerdown = (event) => {
    if (!event.isPrimary || event.button) return;
    const [point, count, { chosen }] = [pointOf(event), draft.corners.length, draft.state];
    press(point);
    added = [added.at(-1), chosen === draft.state.chosen && draft.corners.length > count];
    const from = draft.corners[draft.state.corner];
    drag = from && { from, grip: point, moved: false, isStep: !added[1] };
    svg.setPointerCapture(event.pointerId);
  };
  svg.onpointermove = (event) => {
    if (!drag || !event.isPrimary) return;
    const point = pointOf(event);
    if (!drag.moved && distancePx(point, drag.grip) < 3) return; // A hand shakes as it clicks.
    draft.moveCorner(inFrame(drag.from.map((value, axis) => value + point[axis] - drag.grip[axis])), drag.isStep);
    [drag.moved, drag.isStep] = [true, false];
  };
  svg.onpointerup = svg.onpointercancel = () => (drag = null);
  svg.ondblclick = () => {
    if (draft.state.drawing) draft.finish();
    else if (!added.includes(true)) draft.removeCorner();
  };
  new ResizeObserver(() => draw(draft.state)).observe($("#canvas"));
}
