"use strict";
const filterForm = document.getElementById("filters");

function selectAll(selector, root = document) {
  return [...root.querySelectorAll(selector)];
}

// A table or plot that lacks a facet matches every value of that facet.
function matchesFacets(element, activeSelects) {
  const facets = JSON.parse(element.dataset.facets);
  return activeSelects.every(({ name, value }) => !(name in facets) || facets[name] === value);
}

function matchesSearch(row, searchText) {
  return selectAll(".name", row).some((cell) => cell.textContent.toLowerCase().includes(searchText));
}

function applyFilters() {
  const activeSelects = selectAll("select", filterForm).filter((select) => select.value);
  const searchText = document.getElementById("search").value.trim().toLowerCase();
  for (const element of selectAll("[data-facets]")) {
    const rows = selectAll("tbody tr:not(.reference)", element);
    for (const row of rows) {
      row.hidden = !matchesSearch(row, searchText);
    }
    const hasOnlyHiddenRows = rows.length > 0 && rows.every((row) => row.hidden);
    element.hidden = hasOnlyHiddenRows || !matchesFacets(element, activeSelects);
  }
  const sections = selectAll("section");
  for (const section of sections) {
    section.hidden = selectAll("article", section).every((article) => article.hidden);
  }
  document.getElementById("no-results").hidden = sections.some((section) => !section.hidden);
}

// Return the cell of `row` that covers `columnIndex`, which accounts for column spans.
function findCell(row, columnIndex) {
  let endIndex = 0;
  for (const cell of row.cells) {
    endIndex += cell.colSpan;
    if (columnIndex < endIndex) return cell;
  }
}

// `direction` is 1 for ascending and -1 for descending. Missing values sort last in both directions.
function compareRows(leftRow, rightRow, heading, direction) {
  const leftCell = findCell(leftRow, heading.cellIndex);
  const rightCell = findCell(rightRow, heading.cellIndex);
  if (heading.matches(".name")) {
    return direction * leftCell.textContent.localeCompare(rightCell.textContent);
  }
  const leftValue = parseFloat(leftCell.dataset.value);
  const rightValue = parseFloat(rightCell.dataset.value);
  if (isNaN(leftValue) || isNaN(rightValue)) {
    return Number(isNaN(leftValue)) - Number(isNaN(rightValue));
  }
  return direction * (leftValue - rightValue);
}

// Sort the table by the column of `heading`. Reference rows keep their indices.
function sortTable(heading) {
  const table = heading.closest("table");
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const otherHeading of selectAll("th", table)) {
    otherHeading.ariaSort = null;
  }
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const rows = selectAll("tbody tr", table);
  const sortedRows = rows.filter((row) => !row.matches(".reference"));
  sortedRows.sort((leftRow, rightRow) => compareRows(leftRow, rightRow, heading, direction));
  for (const row of rows) {
    table.tBodies[0].append(row.matches(".reference") ? row : sortedRows.shift());
  }
}

function showCommand(button) {
  const dialog = document.getElementById("command-dialog");
  dialog.querySelector("p").textContent = button.title;
  dialog.querySelector("pre").textContent = button.dataset.command;
  dialog.showModal();
}

document.addEventListener("click", ({ target }) => {
  const heading = target.closest("th");
  if (heading) {
    sortTable(heading);
  } else if (target.dataset.command) {
    showCommand(target);
  }
});
filterForm.addEventListener("input", applyFilters);
filterForm.addEventListener("submit", (event) => event.preventDefault());
filterForm.hidden = false;
applyFilters();
