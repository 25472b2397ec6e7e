// Uploads files of any size in chunks. It knows nothing of pages or of models.

import { call, problem } from "./api.js";

const CHUNK_BYTES = 8 * 1024 * 1024; // As in edgeweb/common/files.py.

/** Resolves to [{name, sha256}], which is how the API takes files. onProgress gets a verb and a share. */
export async function uploadFiles(files, { signal, onProgress, onRetry }) {
  const total = files.reduce((sum, file) => sum + file.size, 0);
  await call("POST", "upload-checks", { size: total }, { signal, onRetry });

  const uploaded = [];
  let done = 0;
  for (const file of files) {
    const report = (verb, bytes) => onProgress(verb, (done + bytes) / (total || 1));
    const chunks_sha256 = await hashChunks(file, signal, (bytes) => report("Reading", bytes));
    let state = await call("POST", "uploads", { size: file.size, chunks_sha256 }, { signal, onRetry });
    // The server ignores a chunk that it already has, and every reply says where to go on from.
    while (!state.sha256) {
      const { id, offset, chunk_bytes } = state;
      const chunk = await read(file, offset, chunk_bytes);
      const progress = { signal, onRetry, onProgress: (sent) => report("Uploading", offset + sent) };
      state = await call("PATCH", `uploads/${id}?offset=${offset}`, chunk, progress);
    }
    done += file.size;
    uploaded.push({ name: file.name, sha256: state.sha256 });
  }
  return uploaded;
}

// With this hash the server skips a file that the team has, and carries on with one that was begun before a reload.
// Browsers have no streaming hash, and no hash at all on a page that is neither HTTPS nor local.
async function hashChunks(file, signal, onProgress) {
  if (!crypto.subtle) return null;
  const hashes = [];
  for (let offset = 0; offset < file.size; offset += CHUNK_BYTES) {
    signal.throwIfAborted();
    onProgress(offset);
    hashes.push(await crypto.subtle.digest("SHA-256", await read(file, offset, CHUNK_BYTES)));
  }
  const hash = await crypto.subtle.digest("SHA-256", await new Blob(hashes).arrayBuffer());
  return [...new Uint8Array(hash)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

export async function read(file, offset, length) {
  try {
    return await file.slice(offset, offset + length).arrayBuffer();
  } catch {
    const fix = "Check that a folder has files in it, and leave a file unchanged until it is uploaded.";
    throw problem("unreadable-file", "request", `The browser cannot read ${file.name}.`, fix);
  }
}
