// The deploy form's files: the model, the fields of samples, and a drop that is sorted among them.

import { call, pause, problem } from "./api.js";
import { announceChange, choose, form, unfold } from "./deploy-form.js";
import { downloadFromHub } from "./hub.js";
import { fieldOf, filesIn, press, setSamples, uploadSamples } from "./sample-panels.js";
import { isUploading, namesOf, showFindings, stopUpload, transferIn, uploadIn } from "./upload-panel.js";
import { rolesOf } from "./upload-sorting.js";

const MOST_ROWS = 8;
// Arrow keys fire "change" on a closed <select> at every step, and only the last choice counts.
const SETTLE_MS = 500;
const DISCARD_RETRY_MS = 500;

export const modelPanel = document.getElementById("model-upload");
const sorted = document.getElementById("sorted");
// A form's fields hide its own properties, and this form has a field named "dataset".
let newestVersion = Number(form.getAttribute("data-newest-version"));
let drop = null;
let pending = 0;

export const isBusy = () => pending > 0 || isUploading();

async function whileBusy(work) {
  pending++;
  form.dispatchEvent(new Event("busy"));
  try {
    await work();
  } finally {
    pending--;
    announceChange();
  }
}

/** Hides the list of dropped files, which is out of date once other files are chosen for one of its roles. */
export function forgetDrop(role) {
  if (role && !drop?.groups.some((group) => group.role === role)) return;
  drop = null;
  sorted.hidden = true;
}

export function addSamples(panel, files) {
  forgetDrop(fieldOf(panel).name);
  unfold(panel);
  return whileBusy(() => uploadSamples(panel, files));
}

export function changeSamples(panel, action) {
  forgetDrop(fieldOf(panel).name);
  press(panel, action);
}

/** Uploads a model and selects it. Resolves to the version's id if it is new in the library. */
async function uploadModel(files) {
  let added;
  // The last model must not stay chosen behind one that turns out to be refused.
  choose("model_version", "");
  await uploadIn(modelPanel, files, async (uploaded, progress) => (added = await addVersion(uploaded, progress)));
  return added;
}

/** Makes a version of files that the server has, and selects it. Resolves to its id if it is new in the library. */
async function addVersion(files, progress) {
  // An invalid name already shows its error, so the upload goes ahead under the file's name.
  const wanted = form.elements.name.ariaInvalid ? "" : form.elements.name.value;
  const { id, name, version } = await call("POST", "model-versions", { files, name: wanted }, progress);
  const select = form.elements.model_version;
  if (!select.querySelector(`[value="${id}"]`)) select.add(new Option(`${name} v${version}`, id), 1);
  document.getElementById("earlier").hidden = false;
  const isNew = id > newestVersion;
  if (isNew) form.elements.uploaded.value = newestVersion = id;
  choose("model_version", id);
  return isNew ? id : undefined;
}

export function addFromHub() {
  const [name, token] = ["hub-name", "hub-token"].map((id) => document.getElementById(id));
  if (!name.value.trim()) return name.focus();
  const gguf = document.getElementById("as-original")?.checked && form.elements.model_version.value;
  forgetDrop("model");
  if (!gguf) choose("model_version", "");
  const download = async (show, signal) => {
    const onProgress = (file, share) => show(`Downloading ${file}`, share);
    onProgress(name.value, 0);
    const files = await downloadFromHub(name.value, token.value, { signal, onProgress });
    const own = gguf ? (await call("GET", `model-versions/${gguf}`, undefined, { signal })).files.slice(0, 1) : [];
    await addVersion([...own, ...files], { signal });
  };
  return whileBusy(() => transferIn(modelPanel, download));
}

async function discard(id) {
  const request = { method: "POST", headers: { "X-CSRFToken": form.elements.csrfmiddlewaretoken.value } };
  const ask = () => fetch(form.getAttribute("data-discard").replace(/0(?=\/discard$)/, id), request).catch(() => null);
  while ((await ask())?.status === 202) await pause(DISCARD_RETRY_MS);
  form.elements.model_version.querySelector(`[value="${id}"]`)?.remove();
}

/** Returns the rows to list: one for each file, or one for a whole role if it has many files. */
function groupsOf(files, roles) {
  const crowded = (role) => roles.filter((each) => each === role).length > MOST_ROWS;
  return [...new Set(roles)].flatMap((role) => {
    const own = files.filter((_, index) => roles[index] === role);
    return (crowded(role) ? [own] : own.map((file) => [file])).map((files) => ({ files, role }));
  });
}

/** Takes files that were given as a model, and sends each to where it belongs. */
export const addModel = (files) =>
  whileBusy(async () => {
    const current = { groups: groupsOf(files, await rolesOf(files)), placed: {}, before: {} };
    drop = current;
    drawDrop(current, files.length);
    await (current.placing = place(current));
  });

function drawDrop(current, count) {
  sorted.hidden = count === 1 && current.groups[0].role === "model";
  sorted.querySelector("p").textContent = `${count === 1 ? "That is not a model" : `These ${count} files are sorted`}. Correct what is wrong:`;
  sorted.querySelector("ul").replaceChildren(
    ...current.groups.map((group) => {
      const row = sorted.querySelector("template").content.firstElementChild.cloneNode(true);
      const select = Object.assign(row.querySelector("select"), { value: group.role });
      select.ariaLabel = `Use ${(row.querySelector("span").textContent = namesOf(group.files))} as`;
      select.onchange = () => correct(current, () => (group.role = select.value));
      return row;
    }),
  );
}

function correct(current, change) {
  change();
  const turn = (current.turn = Symbol());
  return whileBusy(async () => {
    await pause(SETTLE_MS);
    if (turn === current.turn) await (current.placing = current.placing.then(() => place(current)));
  });
}

/** Fills each field with the dropped files that have its role. A field left without any gets its earlier files back. */
async function place(current) {
  const roles = [...sorted.querySelector("template").content.querySelectorAll("option")].map((option) => option.value);
  const moved = roles.filter(Boolean).flatMap((role) => {
    const [files, placed] = [current.groups.flatMap((group) => (group.role === role ? group.files : [])), current.placed[role] ?? []];
    current.placed[role] = files;
    return files.length === placed.length && files.every((file, index) => file === placed[index]) ? [] : [[role, files]];
  });
  const [, modelFiles] = moved.find(([role]) => role === "model") ?? [];
  const stale = current.added;
  const model = modelFiles && placeModel(current, modelFiles);
  // Discarding a version frees its files, so one that has become a sample is sent only afterwards.
  if (modelFiles && stale) await model.then(() => discard(stale));
  await Promise.all([model, ...moved.map(([role, files]) => role !== "model" && placeSamples(current, role, files))]);
}

async function placeModel(current, files) {
  current.before.model ??= form.elements.model_version.value;
  current.added = undefined;
  if (files.length) current.added = await uploadModel(files);
  else choose("model_version", current.before.model);
}

function placeSamples(current, role, files) {
  const panel = document.getElementById(`${role}-upload`);
  if (!panel) {
    const cause = `${namesOf(files)} cannot be taken until a worker has joined.`;
    return showFindings(modelPanel, problem("no-worker", "setup", cause, "Start a worker, and drop them again.").findings);
  }
  current.before[role] ??= filesIn(panel);
  if (files.length) {
    unfold(panel);
    return uploadSamples(panel, files, current.before[role]);
  }
  stopUpload(panel);
  setSamples(panel, current.before[role]);
}
