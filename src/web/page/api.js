// Calls to berthd, and the token that they carry. Paths are relative, for a proxy with a prefix.

const TOKEN_KEY = "berth-token";
const PATIENCE_MS = 15_000;
/** What a proxy answers, with a page of its own, while berthd is away. */
const PROXY_FAILURES = [502, 503, 504];

/** Dispatches "unauthorized" when the server wants a token, or another one. */
export const session = new EventTarget();

/** A failed call. `code` is the API's, or "unreachable". */
export class Problem extends Error {
  /**
   * @param {string} code
   * @param {string} detail
   * @param {Rejection[]} rejections
   */
  constructor(code, detail, rejections = []) {
    super(detail);
    this.code = code;
    this.rejections = rejections;
  }
}

export const storedToken = () => sessionStorage.getItem(TOKEN_KEY);
export const forgetToken = () => sessionStorage.removeItem(TOKEN_KEY);

/**
 * Keeps the token, for this tab, if it may read the fleet.
 *
 * @param {string} token
 */
export async function signIn(token) {
  await call("ui/data/map?limit=1", token);
  sessionStorage.setItem(TOKEN_KEY, token);
}

/**
 * "?a=1", without the empty parameters.
 *
 * @param {Query} query
 */
export function queryText(query) {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value ? [[key, `${value}`]] : []));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/**
 * @param {string} path
 * @param {string | null} token
 * @param {string} [body] with it, the call is a POST
 * @returns {Promise<any>}
 */
async function call(path, token, body) {
  let response, answer;
  try {
    response = await fetch(path, {
      method: body === undefined ? "GET" : "POST",
      headers: {
        ...(body !== undefined && { "Content-Type": "application/json" }),
        ...(token && { Authorization: `Bearer ${token}` }),
      },
      body,
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    answer = await response.json();
  } catch {
    const cause =
      response && !PROXY_FAILURES.includes(response.status)
        ? `gave an unreadable answer (HTTP ${response.status})`
        : "does not answer";
    throw new Problem("unreachable", `The server ${cause}.`);
  }
  if (response.ok) return answer;
  const detail = answer?.detail ?? `The server answered HTTP ${response.status}.`;
  throw new Problem(answer?.code ?? "failed", detail, answer?.rejections);
}

/**
 * @param {string} path
 * @param {string} [body]
 */
async function callInSession(path, body) {
  const token = storedToken();
  try {
    return await call(path, token, body);
  } catch (error) {
    // A late answer to an earlier token says nothing of this one.
    if (failedWith(error, "unauthorized") && token === storedToken()) {
      session.dispatchEvent(new Event("unauthorized"));
    }
    throw error;
  }
}

/**
 * @param {string} path
 * @param {Query} query
 */
export const get = (path, query = {}) => callInSession(path + queryText(query));

/**
 * Its `now` is the server's time, since the browser's clock may be wrong. As JSON that stays the
 * same for a minute, so that a panel is not drawn anew at every refresh.
 *
 * @param {string} path
 * @param {Query} query
 */
export async function getTimed(path, query) {
  const answer = await get(path, query);
  const toJSON = () => answer.now.slice(0, "2000-01-01T00:00".length);
  return { ...answer, now: Object.assign(new Date(answer.now), { toJSON }) };
}

/**
 * The page only asks: no POST of its own changes anything.
 *
 * @param {"ui/data/fit"} path
 * @param {string} request
 */
export const ask = (path, request) => callInSession(path, request);

/**
 * @param {"hosts" | "allocations" | "rules"} collection
 * @param {string} name
 * @param {Query} query
 */
export async function getOne(collection, name, query = {}) {
  // A browser takes these for steps in the path, however they are encoded.
  if (/^\.{0,2}$/.test(name)) {
    throw new Problem("invalid", `A browser cannot ask for the name “${name}”.`);
  }
  return get(`v1/${collection}/${encodeURIComponent(name)}`, query);
}

/**
 * @param {unknown} error
 * @param {string} code
 */
export const failedWith = (error, code) => error instanceof Problem && error.code === code;

/** @param {unknown} error */
export const detailOf = (error) => (error instanceof Error ? error.message : String(error));
