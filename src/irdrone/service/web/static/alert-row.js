// One row of the list: an alert with its buttons, or a caution, which has none.

import { address, json } from "./api.js";
import { $, REACTION_MS, attempt, fromTemplate, setText } from "./dom.js";
import { linkTo, viewAlert } from "./viewer.js";
import { joined, localTime, trackName, utcTime, whereabouts } from "./wording.js";

const states = new WeakMap();

// Notes where a row is on the page, and says whether it came there too lately for a click to have been aimed at it.
export function hasJustMoved(row) {
  const [state, top] = [states.get(row), Math.round(row.getBoundingClientRect().top + scrollY)];
  if (Math.abs(top - (state.top ?? top)) > row.offsetHeight / 2) state.movedMs = performance.now();
  state.top = top;
  return performance.now() - state.movedMs < REACTION_MS;
}

async function mark(row, alert, click) {
  if (click.detail > 1 || row.ariaBusy) return; // A double click is one click.
  if (hasJustMoved(row)) return setText($(".note", row), "The list moved. Click again.");
  row.ariaBusy = "true";
  await attempt($(".note", row), async () => {
    const method = alert.not_a_drone ? "DELETE" : "PUT";
    const { negatives } = await json(`/api/alerts/${alert.id}/not-a-drone`, {}, { method });
    setText($(".note", row), alert.not_a_drone ? "" : `Frames saved as negatives: ${negatives}`);
    updateRow(row, { ...alert, not_a_drone: !alert.not_a_drone, alarm: false });
    states.get(row).onMarked();
  });
  row.ariaBusy = null;
}

// A row that is `displacing` takes the place of another. After `onMarked`, answers on their way have the old mark.
export function createRow(record, displacing, onMarked) {
  const row = fromTemplate(record.event);
  states.set(row, { movedMs: displacing ? performance.now() : -Infinity, onMarked });
  const time = { textContent: utcTime(record.utc), dateTime: record.utc, title: localTime(record.utc) };
  Object.assign($("time", row), time);
  if (record.event === "caution") {
    setText($(".where", row), joined(`Caution #${record.track_id}`, whereabouts(record)));
  } else {
    setText($(".where", row), whereabouts(record));
    setText($("h3 a", row), trackName(record));
    linkTo($("h3 a", row), record.id);
    $(".thumb", row).onclick = () => viewAlert(record.id);
    $(".play", row).onclick = () => viewAlert(record.id, "clip");
  }
  return row;
}

export function updateRow(row, alert) {
  if (alert.event === "caution") return row;
  const [image, playButton, markButton] = [$("img", row), $(".play", row), $(".mark", row)];
  if (alert.snapshot && image.hidden) image.src = address(alert.snapshot);
  image.hidden = !alert.snapshot;
  setText(playButton, alert.clip ? "Play" : alert.recording ? "Recording…" : "No clip");
  playButton.disabled = !alert.clip;
  setText(markButton, alert.not_a_drone ? "Undo" : "Not a drone"); // A longer text would wrap, and move the rows.
  markButton.ariaLabel = alert.not_a_drone ? "Undo “not a drone”" : null;
  markButton.disabled = alert.recording;
  markButton.onclick = (click) => mark(row, alert, click);
  row.classList.toggle("marked", alert.not_a_drone);
  row.classList.toggle("unacknowledged", alert.alarm);
  return row;
}
