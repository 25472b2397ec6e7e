// Helpers with which the deploy page's other scripts set and show the form's fields.

export const form = document.getElementById("deploy");

/** Sets a field as a person would. */
export function choose(name, value) {
  const field = form.elements[name];
  field.value = value;
  for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
}

/** Fires "changed", which says that the form has been edited or that a part of it has been rendered again. */
export const announceChange = () => form.dispatchEvent(new Event("changed"));

export const labelOf = (field) => field.closest(".field")?.querySelector("label").textContent.trim() ?? "";

export function unfold(element) {
  const details = element.closest("details");
  if (!details) return;
  details.open = true;
  unfold(details.parentElement);
}

/** Moves to the field with that label, or else to the first whose label begins so. */
export function show(text) {
  const labels = [...form.querySelectorAll(".field > label")];
  const label = labels.find((each) => each.textContent.trim() === text) ?? labels.find((each) => each.textContent.startsWith(text));
  if (!label?.control) return;
  unfold(label);
  label.scrollIntoView({ block: "center" });
  label.control.focus({ preventScroll: true });
}

/** Copies the errors that the server last found to beside their fields. */
export function showErrors() {
  const found = document.getElementById("field-errors")?.content;
  for (const field of found ? form.querySelectorAll(".field [id^=id_][name]") : []) {
    const [old, error] = [document, found].map((root) => root.getElementById(`${field.id}_error`));
    if (old?.innerHTML === error?.innerHTML) continue;
    old?.remove();
    const others = (field.getAttribute("aria-describedby") ?? "").split(" ").filter((id) => id && !id.endsWith("_error"));
    field.setAttribute("aria-describedby", [...others, ...(error ? [error.id] : [])].join(" "));
    field.ariaInvalid = error ? "true" : null;
    if (error) field.closest(".field").append(error.cloneNode(true));
  }
}
