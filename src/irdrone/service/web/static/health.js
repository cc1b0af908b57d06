// The service's health in the header, and its faults in words.

import { $, setBadge, setText } from "./dom.js";
import { blindness, joined } from "./wording.js";

const gigabytes = (bytes) => +(bytes / 1e9).toFixed(2);

function showFaults(faults) {
  $("#faults").hidden = !faults.length;
  setText($("#faults"), faults.join("\n"));
}

export function showHealth({ healthy, cameras, receivers, storage }) {
  const watching = cameras.filter(({ state }) => state === "ok").length;
  // A file that has ended is no fault, but nothing is watching there either.
  if (!healthy) setBadge($("#health"), "bad", "needs attention");
  else if (watching === cameras.length) setBadge($("#health"), "ok", "healthy");
  else setBadge($("#health"), "ended", watching ? "partly ended" : "ended");
  setText($("#watching"), `${watching} of ${cameras.length} watching`);
  const stored = `${gigabytes(storage.used_bytes)} of ${gigabytes(storage.quota_bytes)} GB`;
  setText($("#summary"), joined(stored, ...receivers.map(({ name, waiting }) => `${name}: ${waiting} waiting`)));
  showFaults([
    ...cameras.map(({ name, state }) => blindness(state, name)).filter(Boolean),
    ...Object.entries(storage.faults).map(([part, reason]) => `Storage (${part}): ${reason}`),
    ...storage.damaged.map((name) => `The database was damaged, so alerts and zones may be missing. It is kept as ${name}.`),
    ...receivers.filter(({ fault }) => fault).map(({ name, fault }) => `Cannot deliver to ${name}: ${fault}`),
  ]);
}

export function showHealthUnknown(reason) {
  setBadge($("#health"), "bad", "no connection");
  for (const part of ["#watching", "#summary"]) setText($(part), "");
  showFaults([`${reason} This page is out of date.`]);
}
