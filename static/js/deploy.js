// The deploy page. This script handles files and events, and the server renders the parts that depend on them.

import { unreachable } from "./api.js";
import { addFromHub, addModel, addSamples, changeSamples, forgetDrop, isBusy, modelPanel } from "./deploy-files.js";
import { announceChange, choose, form, show, showErrors, unfold } from "./deploy-form.js";
import { refill, remember, rememberAll, restore, save } from "./deploy-memory.js";
import { takeDrops } from "./drops.js";
import { chosenIn } from "./folders.js";
import { drawSamples } from "./sample-panels.js";
import { showFindings } from "./upload-panel.js";

const byId = (id) => document.getElementById(id);
const shownModel = () => form.querySelector("[data-ready]")?.dataset;
const wasFilled = Boolean(form.elements.edits.value || byId("refusal") || byId("placement")?.autofocus);

// Until the person has picked a backend, it follows the model.
let backendIsPicked = history.state?.backendIsPicked ?? (wasFilled || new URLSearchParams(location.search).has("backend"));
// A refused preview disables Deploy only until the next edit. Otherwise a click just after a correction would be lost.
let edits = 0;
let previewed = 0;

function updateButtons() {
  const ready = shownModel()?.ready === form.elements.model_version.value && !isBusy();
  const refused = previewed === edits && byId("field-errors")?.hasAttribute("data-refused");
  for (const [id, allowed] of Object.entries({ submit: ready && !refused, sweep: ready })) {
    if (!allowed && document.activeElement === byId(id)) byId("placement").focus();
    byId(id)?.toggleAttribute("disabled", !allowed);
  }
}

async function addSample(url) {
  const response = await fetch(url).catch(() => null);
  if (response?.redirected) location.reload(); // The session has ended.
  else if (response?.ok) addModel([new File([await response.blob()], url.split("/").pop())]);
  else showFindings(modelPanel, unreachable().findings);
}

const take = (panel, files) => (panel === modelPanel ? addModel(files) : addSamples(panel, files));

takeDrops((target) => {
  // Its fields are folded away at first, and a file that is held over it should find them.
  if (target.closest("#verification, #scoring > summary")) unfold(target);
  return target.closest(".samples") ?? modelPanel;
}, take);

form.addEventListener("busy", updateButtons);
form.addEventListener("changed", () => {
  edits++;
  save({ backendIsPicked });
  updateButtons();
});

// Not on "change", which comes as the pointer goes down on Deploy and would move the button from under it.
form.addEventListener("input", ({ target }) => {
  if (!target.name) return;
  byId("refusal")?.remove();
  backendIsPicked ||= target.name === "backend";
  remember(target);
  announceChange();
});

form.addEventListener("change", ({ target }) => {
  if (target.type === "file") {
    const files = chosenIn(target);
    if (files.length) take(target.closest(".samples") ?? modelPanel, files);
  }
  if (target.name !== "model_version") return;
  showFindings(modelPanel, []);
  if (isBusy()) return;
  // Another model was picked from the list, and must not be filed under the last one's name.
  forgetDrop("model");
  if (form.elements.name.value === shownModel()?.name) choose("name", "");
});

form.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.field) choose(button.dataset.field, button.value);
  if (button?.dataset.show) show(button.dataset.show);
  if (button?.id === "hub-download") addFromHub();
  if (button?.id === "sample") addSample(button.dataset.url);
  if (button?.matches(".chosen button, .replaced button")) changeSamples(button.closest(".samples"), button.value);
});

byId("hub")?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("input")) return;
  event.preventDefault(); // It would deploy the model that was chosen before.
  addFromHub();
});

form.addEventListener("htmx:beforeRequest", ({ detail }) => (detail.xhr.edits = edits));
form.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.target.id !== "placement") return;
  if (detail.successful) previewed = detail.xhr.edits;
  updateButtons();
});

// htmx gives the focus back to an element with the same id. If there is none, the redrawn part takes the focus.
let hadFocus = false;
form.addEventListener("htmx:beforeSwap", ({ detail }) => (hadFocus = detail.target.contains(document.activeElement)));
form.addEventListener("htmx:afterSwap", ({ target }) => {
  if (hadFocus && !target.contains(document.activeElement)) {
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
  }
  showErrors();
  if (target.id === "placement") return;
  refill();
  target.querySelectorAll(".samples").forEach(drawSamples);
  if (target.id === "inspection") followModel();
  announceChange();
});

function followModel() {
  // A refused upload keeps no version number, so its entry in the list must not show one.
  const refused = form.querySelector("[data-refused-version]")?.dataset.refusedVersion;
  const option = refused && form.elements.model_version.querySelector(`[value="${refused}"]`);
  if (option) option.text = option.text.replace(/ v\d+$/, " (refused)");
  const model = shownModel();
  form.elements.name.placeholder = model?.name ?? "The file’s name";
  if (model?.generates?.startsWith("speech") && byId("verification")) unfold(byId("verification"));
  if (!model?.backend || backendIsPicked || !form.elements.backend || form.elements.backend.value === model.backend) return;
  choose("backend", model.backend);
  backendIsPicked = false;
}

// A page from the back-forward cache has empty fields. Reloading fills them from the address.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
addEventListener("beforeunload", (event) => isBusy() && event.preventDefault());

const wantedField = new URLSearchParams(`label=${location.hash.slice(1)}`).get("label");
restore();
rememberAll();
form.querySelectorAll(".samples").forEach(drawSamples);
if (shownModel()) form.elements.name.placeholder = shownModel().name;
if (wasFilled) save({ backendIsPicked });
if (wantedField) show(wantedField);
updateButtons();
