// Names reach the page only as text nodes and as encoded query values, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);
export const fromTemplate = (id) => $(`template#${id}`).content.firstElementChild.cloneNode(true);

// A click that comes sooner after a change was aimed at what was there before.
export const REACTION_MS = 1000;

// Text that is set again loses its selection, and a screen reader says it again.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setBadge(badge, state, text = state) {
  badge.dataset.state = state;
  setText(badge, text);
}

export function setLines(list, lines) {
  if (list.textContent === lines.join("")) return;
  list.replaceChildren(...lines.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
}

export function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

// Runs `action`, and shows in `note` why it failed.
export async function attempt(note, action) {
  note.textContent = "";
  try {
    await action();
  } catch (error) {
    note.textContent = error.message;
  }
}

// All but the top dialog is out of reach, so the header with its alarms moves into that one.
let dialogs = [];

function seatHeader() {
  dialogs = dialogs.filter(({ open }) => open);
  (dialogs.at(-1) ?? document.body).prepend($("header"));
}

export function openDialog(dialog) {
  if (dialog.open) return;
  dialog.showModal();
  dialogs.push(dialog);
  seatHeader();
}

addEventListener("close", seatHeader, { capture: true });
