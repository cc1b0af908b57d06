import { $, fromTemplate, json } from "./common.js";

const LISTED = 5;
const panels = new Map();

function create(receiver) {
  const panel = fromTemplate("refusal");
  const act = (path, method) => () =>
    json(path, { receiver }, method).then(
      () => ($(".bad", panel).textContent = ""),
      (error) => ($(".bad", panel).textContent = error.message),
    );
  $(".resend", panel).onclick = act("/api/refused/resend", "POST");
  $(".discard", panel).onclick = () =>
    confirm(`Never send these events to ${receiver}?`) && act("/api/refused", "DELETE")();
  $("#refused").append(panel);
  panels.set(receiver, panel);
  return panel;
}

function line({ record, reason }) {
  const textContent = `${new Date(1000 * record.time).toLocaleString()} · ${record.event} · ${record.source} · ${reason}`;
  return Object.assign(document.createElement("li"), { textContent });
}

export async function showRefused(receivers) {
  for (const { name, refused } of receivers) {
    const panel = panels.get(name) ?? create(name);
    const lines = refused ? (await json("/api/refused", { receiver: name, limit: LISTED })).map(line) : [];
    panel.hidden = !refused;
    $("h2", panel).textContent = `${name} refused ${refused} ${refused === 1 ? "event" : "events"}`;
    if ($("ol", panel).textContent !== lines.map((it) => it.textContent).join("")) $("ol", panel).replaceChildren(...lines);
  }
}
