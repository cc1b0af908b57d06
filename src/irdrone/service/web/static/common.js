// Names reach the page only as text nodes and as encoded query values, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);
export const fromTemplate = (id) => $(`template#${id}`).content.firstElementChild.cloneNode(true);

// Not location.href, which may hold a login that fetch refuses.
export const address = (path, query = {}) => `${location.origin}${path}?${new URLSearchParams(query)}`;

export async function request(path, query = {}, method = "GET", body = undefined, headers = {}) {
  const response = await fetch(address(path, query), {
    method,
    body: JSON.stringify(body),
    headers: { ...headers, ...(body && { "Content-Type": "application/json" }) },
    signal: AbortSignal.timeout(10000),
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(Array.isArray(detail) ? detail[0].msg : detail), { status: response.status });
}

export const json = async (...call) => (await request(...call)).json();

export async function showFrame(image, query) {
  const old = image.src;
  image.src = URL.createObjectURL(await (await request("/api/frame", query)).blob());
  URL.revokeObjectURL(old);
}

// Each round waits for the last, so a slow service or network is never flooded.
export async function repeat(pauseMs, round) {
  for (;;) {
    await round().catch(() => {});
    await new Promise((resume) => setTimeout(resume, pauseMs));
  }
}

export function setBadge(badge, state, text = state) {
  badge.dataset.state = state;
  if (badge.textContent !== text) badge.textContent = text;
}
