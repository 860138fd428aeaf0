// Tables that sort by a click on a heading, and shaded ones that name a cell on a tap.

function sortBy(table, heading) {
  const isNumber = heading.classList.contains("number");
  const before = heading.getAttribute("aria-sort");
  const descends = before ? before === "ascending" : isNumber;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: cell.dataset.value ?? cell.textContent.trim() };
  });
  const compare = isNumber
    ? (a, b) => parseFloat(a) - parseFloat(b)
    : new Intl.Collator(undefined, { numeric: true }).compare;
  // Empty cells come last either way.
  keyed.sort((a, b) => !a.key - !b.key || (descends ? -1 : 1) * compare(a.key, b.key));
  for (const { row } of keyed) table.tBodies[0].append(row);
}

function makeSortable(table) {
  for (const heading of table.tHead.rows[0].cells) {
    heading.append(element("button", "", ...heading.childNodes));
    heading.addEventListener("click", () => sortBy(table, heading));
  }
}

function nameCellsOf(table) {
  table.tBodies[0].addEventListener("pointerover", ({ target }) => {
    if (target.tagName !== "TD") return;
    const [row, column] = [target.parentElement.cells[0], table.tHead.rows[0].cells[target.cellIndex]];
    target.title = `${row.textContent} → ${column.textContent}: ${target.textContent || 0}`;
    table.closest("figure").querySelector(".about").textContent = target.title;
  });
}
