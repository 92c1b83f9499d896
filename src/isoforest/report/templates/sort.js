// Sorts the table by a column. Ranked cells come first, then text, and blanks last either way.
const collator = new Intl.Collator(undefined, { numeric: true });
const kind = (cell) => ("rank" in cell.dataset ? 0 : cell.textContent.trim() ? 1 : 2);

function compare(a, b, direction) {
  if (kind(a) !== kind(b)) return kind(a) - kind(b);
  if (kind(a) === 0) return direction * (a.dataset.rank - b.dataset.rank);
  return direction * collator.compare(a.textContent, b.textContent);
}

for (const heading of document.querySelectorAll("#top thead th")) {
  heading.addEventListener("click", () => {
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    document.querySelector("[aria-sort]").removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const body = document.querySelector("#top tbody");
    const column = heading.cellIndex;
    body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column], direction)));
  });
}
