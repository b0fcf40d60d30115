const form = document.getElementById("filters");
const rows = [...document.querySelectorAll("#examples > li")];

function wordsOf(row) {
  // The text as it was and as it became, so that a phrase is found across an edit.
  const parts = [...row.querySelector("div").childNodes];
  const without = (tag) => parts.filter((part) => part.nodeName !== tag).map((part) => part.textContent).join("");
  return [without("INS"), without("DEL")].join(" | ").replace(/\s+/g, " ").toLowerCase();
}

function filter() {
  const { search, status, label, level, kind } = Object.fromEntries(new FormData(form));
  const wanted = search.trim().replace(/\s+/g, " ").toLowerCase();
  for (const row of rows) {
    row.hidden = Boolean(
      (status && row.dataset.status !== status) ||
      (label && row.dataset.label !== label) ||
      (level && row.dataset.level !== level) ||
      (kind && !row.dataset.kinds.split(" ").includes(kind)) ||
      (wanted && !(row.words ??= wordsOf(row)).includes(wanted))
    );
  }
  document.getElementById("shown").textContent = rows.filter((row) => !row.hidden).length.toLocaleString("en");
}

form.hidden = false;
form.addEventListener("input", filter);
// After Back, the browser restores the fields with no input event, and only once the page is shown.
addEventListener("pageshow", () => setTimeout(filter));
form.addEventListener("submit", (event) => event.preventDefault());
