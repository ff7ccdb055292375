"use strict";

const PNG_SCALE = 300 / 96;
const byName = new Intl.Collator("en", { numeric: true }).compare;

// Undefined values stay last in both directions.
function sortTable(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const cell = (row) => row.cells[heading.cellIndex];
  const compareTexts = (a, b) => sign * byName(cell(a).textContent, cell(b).textContent);
  const compareNumbers = (a, b) => {
    const [x, y] = [a, b].map((row) => parseFloat(cell(row).dataset.value));
    return isNaN(x) - isNaN(y) || sign * ((x > y) - (x < y));
  };
  const rows = [...body.rows].sort(heading.classList.contains("text") ? compareTexts : compareNumbers);
  for (const row of rows) body.append(row);
}

function asPng(image) {
  const canvas = document.createElement("canvas");
  canvas.width = image.naturalWidth * PNG_SCALE;
  canvas.height = image.naturalHeight * PNG_SCALE;
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/png");
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  heading.addEventListener("click", () => sortTable(heading));
}
for (const link of document.querySelectorAll("figure a[download]")) {
  link.addEventListener("click", () => {
    const image = link.closest("figure").querySelector("img");
    link.href = link.download.endsWith(".png") ? asPng(image) : image.src;
  });
}
