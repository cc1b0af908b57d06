// The zone editor's dialog: its list and buttons, and loading and saving.

import { json, request, showFrame } from "./api.js";
import { $, attempt, fromTemplate, openDialog, setBadge, setText } from "./dom.js";
import { draw, listen } from "./zone-canvas.js";
import { Draft } from "./zone-draft.js";

const [editor, note, list] = [$("#editor"), $("#editor-error"), $("#zones")];
const draft = new Draft(render);
let camera;
let base; // The saved zones that the edits started from: their `keys` and their `tag`.

function addRow() {
  const [row, index] = [fromTemplate("zone"), list.children.length];
  $("[type=radio]", row).onchange = () => draft.choose(index);
  $("[type=text]", row).oninput = ({ target }) => draft.rename(index, target.value.trim() || null);
  $("button", row).onclick = (click) => click.detail > 1 || draft.removeZone(index);
  return list.appendChild(row);
}

function render() {
  const { zones, chosen, drawing } = draft.state;
  while (list.children.length > zones.length) list.lastChild.remove();
  for (const [index, { kind, name }] of zones.entries()) {
    const row = list.children[index] ?? addRow();
    setBadge($(".badge", row), kind);
    $("[type=radio]", row).checked = index === chosen;
    if ($("[type=text]", row) !== document.activeElement) $("[type=text]", row).value = name ?? "";
  }
  [$("#hint-drawing").hidden, $("#hint-editing").hidden] = [!drawing, drawing];
  $("#undo").disabled = !draft.canUndo;
  $("#finish").disabled = !draft.canFinish;
  $("#remove-corner").disabled = !draft.canRemoveCorner;
  setText(note, "");
  draw(draft.state);
}

const keyOf = ({ kind, name, points }) => JSON.stringify([kind, name ?? null, points]);

async function loadSaved() {
  const { headers, body } = await request("/api/zones", { camera });
  base = { keys: body.map(keyOf), tag: headers.get("ETag") };
  return body;
}

// Apply this editor's additions and removals to what is saved now. A zone that both changed is there twice.
// It cannot be undone, since Save would then drop the other's changes.
async function merge() {
  const { zones } = draft.state;
  const [before, mine] = [base.keys, zones.map(keyOf)];
  const theirs = (await loadSaved()).filter((zone) => mine.includes(keyOf(zone)) || !before.includes(keyOf(zone)));
  draft.load([...theirs, ...zones.filter((zone) => ![...before, ...base.keys].includes(keyOf(zone)))]);
}

async function save() {
  const { zones } = draft.state;
  if (zones.some(({ points }) => points.length < 3)) throw new Error("Each zone needs at least three corners.");
  try {
    await request("/api/zones", { camera }, { method: "PUT", body: zones, headers: { "If-Match": base.tag } });
  } catch (error) {
    const [, index, key] = error.fault?.loc ?? [];
    if (key === "points" && error.fault.type === "value_error") {
      draft.choose(index);
      throw new Error("Not saved: the corners of this zone lie on one line.");
    }
    if (error.status !== 412) throw new Error(`Not saved. ${error.message}`);
    await merge();
    throw new Error("Not saved: someone else changed these zones. Check their changes and yours, and save again.");
  }
  editor.close();
}

export async function editZones(name) {
  [camera, base] = [name, null];
  setText($("#editor-title"), `Zones of ${name}`);
  $("#canvas img").removeAttribute("src");
  draft.load([]);
  await attempt(note, async () => draft.load(await loadSaved()));
  $("#editor-body").hidden = $("#save").hidden = !base;
  openDialog(editor);
  if (base) attempt(note, () => showFrame($("#canvas img"), { camera, plain: true }));
}

listen(draft);
for (const kind of ["watch", "ignore"]) $(`#add-${kind}`).onclick = () => draft.addZone(kind);
$("#undo").onclick = () => draft.undo();
$("#finish").onclick = () => draft.finish();
$("#remove-corner").onclick = () => draft.removeCorner();
$("#reset").onclick = () => attempt(note, async () => draft.replace(await json("/api/zones", { camera, configured: true })));
$("#save").onclick = (click) => click.detail > 1 || attempt(note, save);
addEventListener("keydown", (event) => {
  const undoing = (event.ctrlKey || event.metaKey) && event.key === "z";
  if (undoing && editor.open && event.target.type !== "text") draft.undo();
});
