// Asks before a shorter retention is saved, with the server's count of the jobs that it would delete.

const form = document.getElementById("retention");

async function question() {
  const query = new URLSearchParams({ keep_days: form.elements.keep_days.value });
  return (await (await fetch(`${form.dataset.question}?${query}`)).json()).question;
}

let asking = false;

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (asking) return;
  asking = true;
  // If the question cannot be fetched, the form goes unconfirmed, and the server says what is wrong or asks itself.
  const asked = await question().catch(() => "");
  asking = false;
  if (asked && !confirm(asked)) return;
  form.elements.confirmed.disabled = !asked;
  form.submit();
});
