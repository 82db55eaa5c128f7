// Narrow the morning page's rows by words and by level.

const search = document.getElementById("search");
const wordsOf = new WeakMap();
let only = null;

function narrow() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const narrowed = words.length > 0 || only !== null;
  for (const row of document.querySelectorAll("tr[data-level]")) {
    if (words.length && !wordsOf.has(row)) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ");
      wordsOf.set(row, `${text} ${row.dataset.words}`.toLowerCase());
    }
    const shown = (!only || row.dataset.level === only) && words.every((word) => wordsOf.get(row).includes(word));
    if (row.hidden === shown) row.hidden = !shown;
  }
  for (const table of document.querySelectorAll("table")) {
    table.hidden = !table.querySelector("tbody tr:not([hidden])");
  }
  const more = document.getElementById("more-incidents");
  if (more && narrowed && !more.querySelector("table").hidden) more.open = true;
  for (const button of document.querySelectorAll("[data-only]")) {
    button.setAttribute("aria-pressed", button.dataset.only === only);
  }
  const count = (part) => document.querySelectorAll(`#${part} tr[data-level]:not([hidden], .over)`).length;
  const found = `Matching: ${count("incidents")} of the incidents, ${count("instruments")} of the instruments`;
  document.getElementById("matches").textContent = narrowed ? found : "";
}

search.addEventListener("input", narrow);
document.addEventListener("click", (event) => {
  const level = event.target.closest("[data-only]")?.dataset.only;
  if (!level) return;
  only = level === only ? null : level;
  narrow();
});
document.addEventListener("refreshed", () => {
  // With its button gone, the filter could never be lifted.
  if (!document.querySelector(`[data-only="${only}"]`)) only = null;
  narrow();
});
if (search.value) narrow();
