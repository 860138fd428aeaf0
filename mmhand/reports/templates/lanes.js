// Which lanes a video's timeline has.

const CYCLE_COLOURS = { true: "#d5dbe0", false: "#f3b1b1" };
const CURVE_NOTES = {
  rotation: "the twist about the held thing, where the joints are clear; up is clockwise",
  direction: "how the wrist's track curves",
};

/** What the page shows and nobody edits. */
function fixedSegments({ others, cycles }) {
  const cycleOf = ([hand, start, end, number, isRegular]) => {
    const label = `cycle ${number}${isRegular ? "" : ", irregular"}`;
    return { hand, start, end, label, colour: CYCLE_COLOURS[isRegular], urgent: !isRegular };
  };
  const fixedOf = (row) => ({ ...segmentOf(row), isFixed: true });
  return { others: Object.values(others).map((rows) => rows.map(fixedOf)), cycles: cycles.map(cycleOf) };
}

function lanesOf(data, segments, { others, cycles }) {
  const lanes = ["left", "right", ""].flatMap((hand) => {
    const own = (some) => some.filter((each) => each.hand === hand);
    const thin = [...others, cycles].map(own).filter((some) => some.length).flatMap(packed);
    if (!hand && !thin.length && !own(segments).length) return [];
    const { seen, unseen } = data.sight[hand] ?? {};
    const editable = { style: "editable", editable: true, mapped: true, unseen };
    return {
      hand,
      title: hand ? `${hand} hand` : data.kind === "region" ? "objects" : "either hand",
      note: unseen && `seen ${Math.round(100 * seen)}%${unseen.length ? " (hatched: not seen)" : ""}`,
      rows: [
        ...packed(own(segments)).map((row) => ({ ...editable, segments: row })),
        ...thin.map((row) => ({ style: "thin", segments: row })),
      ],
    };
  });
  const shared = cycles.filter(({ hand }) => hand === "both");
  if (shared.length) lanes.push({ title: "both hands", rows: [{ style: "thin", segments: shared }] });
  for (const curve of data.curves) {
    const rows = [{ style: "curve", curve, times: data.times }];
    lanes.push({ title: curve.name, note: CURVE_NOTES[curve.name], rows });
  }
  return lanes;
}
