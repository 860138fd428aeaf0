// Writes labels as a clip list.

const CLIP_COLUMNS = ["video", "start", "end", "label", "hand", "poses", "subject", "fps"];

function csvCell(value) {
  // A spreadsheet would run these as a formula. mmhand's readers take the apostrophe off.
  const text = String(value ?? "").replace(/^(?='*[=+\-@\t\r])/, "'");
  return /[",;|\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

async function clipsOf({ root, data, labels }) {
  const places = { video: await pathOf(root, "video"), poses: await pathOf(root, "poses") };
  return labels.segments.map((segment) => ({ ...segment, ...data.cells, ...places }));
}

/** Returns a sentence on what was saved. */
async function downloadClips(studies) {
  const lists = (await Promise.all(studies.map(clipsOf))).filter((clips) => clips.length);
  const clips = lists.flat();
  if (!clips.length) return "There are no labels to download yet.";
  const columns = CLIP_COLUMNS.filter((name, index) => index < 5 || clips.some((clip) => clip[name]));
  const rows = [columns, ...clips.map((clip) => columns.map((name) => clip[name]))];
  // Excel needs the mark at the start to read UTF-8.
  const text = `\ufeff${rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("")}`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: "clips.csv" }).click();
  const actions = counted(new Set(clips.map((clip) => clip.label)).size, "action");
  return `clips.csv has ${counted(clips.length, "clip")} of ${actions}, from ${counted(lists.length, "video")}.`;
}
