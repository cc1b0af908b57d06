// The operator's place, which is kept in the address so that links, Back and reloading work.
// The list's keys are camera, cautions, and one of before, after and until. The viewer's are alert and view.

const listeners = [];
let restoring = true;
let scrolling;

export const place = () => Object.fromEntries(new URLSearchParams(location.search));
export const onPlace = (listener) => listeners.push(listener);

function tell() {
  for (const listener of listeners) listener();
}

// Keys that are set to undefined are dropped.
export function go(changes, { replace = false } = {}) {
  const entries = Object.entries({ ...place(), ...changes }).filter(([, value]) => value !== undefined);
  const url = entries.length ? `?${new URLSearchParams(entries)}` : location.pathname;
  keepScroll();
  if (replace) history.replaceState(history.state, "", url);
  else history.pushState({ top: scrollY, from: place() }, "", url);
  tell();
}

// The place that Back leads to, if that is on this page.
export const previousPlace = () => history.state?.from;

function keepScroll() {
  if (!restoring) history.replaceState({ ...history.state, top: scrollY }, "");
}

// To be called when the list has been filled. The browser would try too early, while the page is still short.
export function restoreScroll() {
  if (restoring) scrollTo(0, history.state?.top ?? 0);
  restoring = false;
}

history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(keepScroll, 100); // Browsers limit how often the history may be changed.
});
addEventListener("popstate", () => {
  restoring = true;
  tell();
});
