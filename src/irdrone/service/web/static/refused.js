// The events that each receiver has refused.

import { json } from "./api.js";
import { $, attempt, fromTemplate, setLines, setText } from "./dom.js";
import { joined, utcTime } from "./wording.js";

const LISTED = 5;
const panels = new Map();

function create(receiver) {
  const panel = fromTemplate("refusal");
  const act = (path, method) => attempt($(".bad", panel), () => json(path, { receiver }, { method }));
  $(".resend", panel).onclick = () => act("/api/refused/resend", "POST");
  $(".discard", panel).onclick = () =>
    confirm(`Never send these events to ${receiver}?`) && act("/api/refused", "DELETE");
  $("#refused").append(panel);
  panels.set(receiver, panel);
  return panel;
}

const line = ({ record, reason }) => joined(utcTime(record.utc), record.event, record.source, reason);

export async function showRefused(receivers) {
  for (const { name, refused } of receivers) {
    const panel = panels.get(name) ?? create(name);
    setLines($("ol", panel), refused ? (await json("/api/refused", { receiver: name, limit: LISTED })).map(line) : []);
    panel.hidden = !refused;
    setText($("h2", panel), `${name} refused ${refused} ${refused === 1 ? "event" : "events"}`);
  }
}
