// Calls the REST API as the signed-in person. Every failure throws a Problem, whose findings have the server's format.

import { teamPrefix } from "./address.js";

const ATTEMPTS = 10;
const LONGEST_PAUSE_MS = 10_000;
const STALLED_AFTER_MS = 60_000;
const GATEWAY_ERRORS = [502, 503, 504];

export class Problem extends Error {
  constructor(findings) {
    super(findings.map((finding) => finding.cause).join(" "));
    this.findings = findings;
  }
}

export const problem = (id, owner, cause, fix) => new Problem([{ id, owner, cause, fix, evidence: [] }]);

export const unreachable = () =>
  problem("server-unreachable", "setup", "The server does not answer.", "Check that it is running, and try again.");

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// randomUUID needs HTTPS.
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Sends JSON or bytes, and retries if the connection drops. */
export async function call(method, path, body, { signal, onProgress, onRetry } = {}) {
  const key = newKey();
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    if (attempt) {
      onRetry?.();
      await pause(Math.min(250 * 2 ** attempt, LONGEST_PAUSE_MS));
    }
    signal?.throwIfAborted();
    const { status, response } = await send(method, `${teamPrefix}api/v1/${path}`, body, key, signal, onProgress);
    signal?.throwIfAborted();
    if (status >= 200 && status < 300) return response;
    if (response?.findings) throw new Problem(response.findings);
    if (status && !GATEWAY_ERRORS.includes(status)) {
      const fix = "Reload the page and try again. If there is a proxy in front of edgeweb, check its limits.";
      throw problem("unexpected-answer", "setup", `The server answered with HTTP ${status}.`, fix);
    }
  }
  throw unreachable();
}

// fetch cannot report the progress of an upload.
function send(method, url, body, key, signal, onProgress) {
  const request = new XMLHttpRequest();
  const isBytes = body instanceof ArrayBuffer;
  const abort = () => request.abort();
  let stall = setTimeout(abort, STALLED_AFTER_MS);
  request.open(method, url);
  request.responseType = "json";
  request.setRequestHeader("Content-Type", isBytes ? "application/octet-stream" : "application/json");
  request.setRequestHeader("X-CSRFToken", document.querySelector("[name=csrfmiddlewaretoken]").value);
  if (method === "POST") request.setRequestHeader("Idempotency-Key", key);
  request.upload.onprogress = ({ loaded }) => {
    clearTimeout(stall);
    stall = setTimeout(abort, STALLED_AFTER_MS);
    onProgress?.(loaded);
  };
  signal?.addEventListener("abort", abort);
  return new Promise((resolve) => {
    request.onloadend = () => {
      clearTimeout(stall);
      signal?.removeEventListener("abort", abort);
      resolve(request);
    };
    request.send(isBytes ? body : JSON.stringify(body));
  });
}
