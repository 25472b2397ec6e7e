// Uploads files of any size in chunks. It knows nothing of pages or of models.

import { call, problem } from "./api.js";

/** Resolves to [{name, sha256}], which is how the API takes files. onProgress gets the share that is sent. */
export async function uploadFiles(files, { signal, onProgress, onRetry }) {
  const total = files.reduce((sum, file) => sum + file.size, 0) || 1;
  // Beginning them all first has a file that is too large refused before any byte is sent.
  const states = [];
  for (const file of files) states.push(await call("POST", "uploads", { size: file.size }, { signal, onRetry }));

  const uploaded = [];
  let done = 0;
  for (const [index, file] of files.entries()) {
    let state = states[index];
    // The server ignores a chunk that it already has, and every reply says where to go on from.
    while (!state.sha256) {
      const { id, offset, chunk_bytes } = state;
      const chunk = await read(file, offset, chunk_bytes);
      const report = (sent) => onProgress((done + offset + sent) / total);
      state = await call("PATCH", `uploads/${id}?offset=${offset}`, chunk, { signal, onRetry, onProgress: report });
    }
    done += file.size;
    uploaded.push({ name: file.name, sha256: state.sha256 });
  }
  return uploaded;
}

async function read(file, offset, length) {
  try {
    return await file.slice(offset, offset + length).arrayBuffer();
  } catch {
    const fix = "Choose a file, not a folder, and leave it unchanged until it is uploaded.";
    throw problem("unreadable-file", "request", `The browser cannot read ${file.name}.`, fix);
  }
}
