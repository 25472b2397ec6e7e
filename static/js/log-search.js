// Searches a job's log on the server, since the page may hold only a part of it.

const TYPING_MS = 200;

/** Sets up the search box. `find(text)` gives the lines' offsets, and `show(offsets)` marks some. */
export function offerSearch(form, find, show) {
  const [box, status] = ["input", "output"].map((tag) => form.querySelector(tag));
  let found = { offsets: [] };
  let asked = "";
  let position = 0;
  let typing;

  function step(by) {
    const count = found.offsets.length;
    position = count && (position + by + count) % count;
    const [at, total] = [position + 1, count].map((number) => number.toLocaleString("en"));
    status.value = count ? `${at} of ${total}${found.has_more ? "+" : ""}` : asked && "No lines";
    show(found.offsets.slice(position, position + 1));
  }

  async function search() {
    clearTimeout(typing);
    const text = box.value;
    const reply = text ? await find(text) : { offsets: [] };
    if (text !== box.value) return;
    [found, asked, position] = [reply, text, 0];
    step(0);
  }

  // A running job's log may have more by the time that the last line is passed.
  const go = (by) => (asked !== box.value || position + by >= found.offsets.length ? search() : step(by));

  box.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(search, TYPING_MS);
  });
  box.addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && go(shiftKey ? -1 : 1));
  for (const button of form.querySelectorAll("button")) button.onclick = () => go(Number(button.value));
}
