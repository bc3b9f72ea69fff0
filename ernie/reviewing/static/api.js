// Requests to the review server.

export const token = new URLSearchParams(location.search).get("token") ?? "";
const TIMEOUT_MS = 20_000;

/** `code` is the server's, or "offline" if it did not answer. */
export class ApiError extends Error {
  constructor(body) {
    super(body.detail);
    this.code = body.code;
    this.decision = body.decision ?? null; // of a conflict
  }
}

export async function request(method, path, body) {
  let response, text;
  try {
    response = await fetch(`/api/${path}`, {
      method,
      headers: { "X-Review-Token": token, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    text = await response.text();
  } catch {
    throw new ApiError({ code: "offline" });
  }
  if (response.ok) return JSON.parse(text);
  const isJson = response.headers.get("Content-Type")?.includes("json");
  throw new ApiError(isJson ? JSON.parse(text) : { detail: `${response.status} ${response.statusText}` });
}

/** For links and pictures, which cannot send the token as a header. */
export const address = (path) => `${path}?token=${encodeURIComponent(token)}`;
