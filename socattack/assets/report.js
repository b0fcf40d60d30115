const form = document.getElementById("filters");
const rows = [...document.querySelectorAll("#examples > li")];

const folded = (text) => text.normalize().replace(/\s+/g, " ").toLowerCase().replaceAll("ς", "σ");

function filter() {
  const { search, status, label, level, kind } = Object.fromEntries(new FormData(form));
  const wanted = folded(search.trim());
  for (const row of rows) {
    row.hidden = Boolean(
      (status && row.dataset.status !== status) ||
      (label && row.dataset.label !== label) ||
      (level && row.dataset.level !== level) ||
      (kind && !row.dataset.kinds.split(" ").includes(kind)) ||
      (wanted && !(row.texts ??= JSON.parse(row.dataset.texts).map(folded)).some((text) => text.includes(wanted)))
    );
  }
  document.getElementById("shown").textContent = rows.filter((row) => !row.hidden).length.toLocaleString("en");
}

form.hidden = false;
form.addEventListener("input", filter);
// After Back, the browser restores the fields with no input event, and only once the page is shown.
addEventListener("pageshow", () => setTimeout(filter));
form.addEventListener("submit", (event) => event.preventDefault());
