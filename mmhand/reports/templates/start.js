for (const root of document.querySelectorAll(".study")) studies.push(new Study(root));
document.addEventListener("keydown", onStudyKey);
document.querySelectorAll(".comparison").forEach(showComparison);
document.querySelectorAll("table.sortable").forEach(makeSortable);
document.querySelectorAll("table.shaded").forEach(nameCellsOf);
