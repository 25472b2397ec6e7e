// Pauses the polling of hidden tabs (parts marked data-poll), skips unchanged replies, and says when the server is down.

const lastShown = new WeakMap();
const unreachable = document.getElementById("unreachable");

document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden && event.detail.elt.matches("[data-poll]")) event.preventDefault();
});

// Drawing the same thing again would drop the reader's selection, and make a screen reader repeat it.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (!detail.shouldSwap) return;
  if (lastShown.get(detail.target) === detail.serverResponse) detail.shouldSwap = false;
  lastShown.set(detail.target, detail.serverResponse);
});

document.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
  unreachable.hidden = xhr.status > 0 && xhr.status < 500;
});
