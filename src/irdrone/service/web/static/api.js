// Requests to the service. Each failure is an Error whose message is a sentence.

export const NO_ANSWER = "The service does not answer.";

// Not location.href, which may hold a login that fetch refuses.
export function address(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined));
  return `${location.origin}${path}${String(given) && "?"}${given}`;
}

const sentence = (phrase) => `${phrase[0].toUpperCase()}${phrase.slice(1).replace(/\.$/, "")}.`;

function noAnswer() {
  throw new Error(NO_ANSWER);
}

// Gives the answer's `headers`, and its `body` as `read` names it.
export async function request(path, query, { method, body, headers, read = "json", patienceMs = 10000 } = {}) {
  const response = await fetch(address(path, query), {
    method,
    body: JSON.stringify(body),
    headers: { "X-Requested-With": "fetch", ...headers, ...(body && { "Content-Type": "application/json" }) },
    signal: AbortSignal.timeout(patienceMs),
  }).catch(noAnswer);
  const { ok, status } = response;
  if (ok) return { headers: response.headers, body: await response[read]().catch(noAnswer) };
  const detail = (await response.json().catch(() => null))?.detail;
  const fault = Array.isArray(detail) ? detail[0] : null;
  let reason = detail || `the service, or a proxy in front of it, failed with status ${status}`;
  if (fault) reason = `the service refused this: ${fault.msg}`;
  if (status === 401) reason = "the service refuses this page's token";
  throw Object.assign(new Error(sentence(reason)), { status, fault });
}

export const json = async (...call) => (await request(...call)).body;

// Returns the picture's age in seconds.
export async function showFrame(image, query) {
  const { headers, body } = await request("/api/frame", query, { read: "blob" });
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(body);
  return Number(headers.get("X-Frame-Age"));
}

// Each round waits for the last, so a slow service or network is never flooded. With a request between its timers,
// they form no chain either, which Chromium would slow to one a minute in a hidden tab.
export async function repeat(pauseMs, round) {
  for (;;) {
    await round().catch(reportError);
    await new Promise((resume) => setTimeout(resume, pauseMs));
  }
}
