// The test of `irdrone watch --check`, on the running service.

import { json } from "./api.js";
import { $, attempt, fromTemplate, openDialog, setBadge, setText } from "./dom.js";

const PATIENCE_MS = 120000;

function row({ kind, name, ok, detail }) {
  const element = fromTemplate("result");
  setText($("th", element), `${kind === "camera" ? "Camera" : "Receiver"} ${name}`);
  setBadge($(".badge", element), ok ? "ok" : "failed");
  setText($(".detail", element), detail);
  return element;
}

$("#run-check").onclick = async () => {
  $("#run-check").disabled = true;
  $("#check tbody").replaceChildren();
  setText($("#check-verdict"), "Testing…");
  openDialog($("#check"));
  let verdict = "";
  await attempt($("#check .bad"), async () => {
    const { results } = await json("/api/check", {}, { method: "POST", patienceMs: PATIENCE_MS });
    $("#check tbody").replaceChildren(...results.map(row));
    const failed = results.filter(({ ok }) => !ok).length;
    verdict = failed ? `${failed} of ${results.length} failed.` : "All passed.";
  });
  setText($("#check-verdict"), verdict);
  $("#run-check").disabled = false;
};
