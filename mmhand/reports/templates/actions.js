// How an action is named and coloured, which is the same all over the page.

// All are light enough for dark text.
const PALETTE = [
  "#7fc4f0", "#f6b35c", "#6fd0ac", "#f2e26b", "#e8a2c8", "#b5a7f2",
  "#f29483", "#b9d977", "#c9ab8c", "#9fe6ea", "#93a9c4", "#fad6c0",
];
const GOLDEN_ANGLE = 137.5;
const shownNames = new Map();
const colours = new Map();

const shownName = (label) => shownNames.get(label) ?? label;

function colourOf(label) {
  const name = shownName(label);
  if (!colours.has(name)) {
    const index = colours.size;
    const further = `hsl(${(index + 1) * GOLDEN_ANGLE} 62% ${64 + 10 * (index % 3)}%)`;
    colours.set(name, PALETTE[index] ?? further);
  }
  return colours.get(name);
}

function learnNames(pairs) {
  for (const [label, shown] of pairs) shownNames.set(label, shown);
}

/** From a row as the page's data and the browser's storage hold it. */
function segmentOf([hand, start, end, label, score, amounts, checked]) {
  return { hand, start, end, label, score, amounts, checked };
}

const rowOf = (s) => [s.hand, s.start, s.end, s.label, s.score, s.amounts, s.checked];
const textOf = (segment) => segment.amounts ?? shownName(segment.label);
const byTime = (a, b) => a.start - b.start || a.end - b.end;

function describe(segment) {
  const { hand, start, end, score } = segment;
  const parts = [`${clock(start, 2)} to ${clock(end, 2)} (${(end - start).toFixed(2)} s)`];
  if (hand) parts.unshift(hand === "both" ? "both hands" : `${hand} hand`);
  if (score != null) parts.push(`score ${score.toFixed(2)}`);
  return `${segment.amounts ?? segment.label}: ${parts.join(", ")}`;
}

/** The commonest actions take their colours first, and so get the most distinct ones. */
function showLegend(box, segments) {
  const counts = new Map();
  for (const { label } of segments) {
    counts.set(shownName(label), (counts.get(shownName(label)) ?? 0) + 1);
  }
  const names = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
  box.replaceChildren(...names.map((name) => element("span", "", swatch(colourOf(name)), name)));
}
