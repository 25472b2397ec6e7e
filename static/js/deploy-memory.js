// Keeps what the deploy form was given: in the address, for Back and reload, and across parts that are drawn again.

import { announceChange, form, labelOf, unfold } from "./deploy-form.js";

// Proxies refuse a request line of 8 kB, and the address is sent again as the referrer.
const LONGEST_QUERY = 3000;
const AFTER_REFUSAL_MS = 1000;
const typed = new Map();
let retry;

/** Saves the form in the URL. Values that are too long go in the history entry, and the URL lists them under `more`. */
export function save(facts) {
  const entries = [...new FormData(form)].filter(([name, value]) => value && isOfRequest(name));
  const more = {};
  const query = () => new URLSearchParams([...entries, ...Object.keys(more).map((name) => ["more", name])]).toString();
  while (query().length > LONGEST_QUERY && entries.some(isLong)) {
    const longest = entries.filter(isLong).reduce((a, b) => (b[1].length > a[1].length ? b : a));
    more[longest[0]] = entries.splice(entries.indexOf(longest), 1)[0][1];
  }
  clearTimeout(retry);
  try {
    history.replaceState({ ...facts, more }, "", `${form.getAttribute("action")}?${query()}`);
  } catch {
    retry = setTimeout(save, AFTER_REFUSAL_MS, facts); // Safari limits the rate of replaceState calls.
  }
}

const isOfRequest = (name) => !["csrfmiddlewaretoken", "visit"].includes(name);
const isLong = ([, value]) => value.length > 64;

/** Restores the values that were too long for the URL. The server has filled in all the others. */
export function restore() {
  const lost = [];
  for (const name of new URLSearchParams(location.search).getAll("more")) {
    const [field, value] = [form.elements[name], history.state?.more?.[name]];
    if (!(field instanceof Element)) continue;
    unfold(field);
    if (value) field.value = value;
    else lost.push(labelOf(field));
    if (value) queueMicrotask(announceChange);
  }
  const note = document.getElementById("not-restored");
  note.querySelector("span span").textContent = lost.join(", ");
  note.hidden = !lost.length;
}

// A shape or a backend's option goes by its label, which stays the same for the next version or a similar backend.
const redrawn = () => form.querySelectorAll(":is(#inspection, #backend-options) .field > [name]");

export function remember(field) {
  if (field.matches(":is(#inspection, #backend-options) .field > [name]")) typed.set(labelOf(field), field.value);
}

export const rememberAll = () => redrawn().forEach((field) => field.value && remember(field));

export function refill() {
  for (const field of redrawn()) {
    const value = typed.get(labelOf(field));
    if (value === undefined || value === field.value || field.closest(".method")) continue;
    if (!field.options || [...field.options].some((option) => option.value === value)) field.value = value;
  }
}
