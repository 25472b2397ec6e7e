// Adds an idempotency key to each form, so that the server acts on it only once, however often it is sent. A person
// who comes back to a page means to act again, so each visit has a new key.

import { newKey } from "./api.js";

let visit = newKey();

addEventListener("pageshow", ({ persisted }) => {
  if (persisted) visit = newKey();
});

document.addEventListener("submit", ({ target: form }) => {
  if (form.method !== "post") return;
  const field = form.elements.visit ?? form.appendChild(document.createElement("input"));
  Object.assign(field, { type: "hidden", name: "visit", value: visit });
});
