// A tested video: its true segments above its predicted ones.

function showComparison(root) {
  const data = dataOf(root);
  learnNames(data.names);
  const sides = { truth: data.truth.map(segmentOf), predicted: data.predicted.map(segmentOf) };
  const all = Object.values(sides).flat();
  showLegend(root.querySelector(".legend"), all);

  const byHand = all.every(({ hand }) => hand);
  const hands = byHand ? ["left", "right"].filter((hand) => all.some((s) => s.hand === hand)) : [""];
  const lanes = hands.flatMap((hand) =>
    Object.entries(sides).map(([title, segments]) => {
      const rows = packed(segments.filter((each) => !hand || each.hand === hand));
      return { title, hand, note: hand && `${hand} hand`, rows: rows.map((row) => ({ segments: row, mapped: true })) };
    }),
  );
  const wrong = data.wrong.map(([start, end]) => ({ start, end, label: "differs", colour: "#c22f2f" }));
  const timeline = new Timeline(root.querySelector(".timeline"), data.duration);
  timeline.show([...lanes, { rows: [{ style: "marks", segments: wrong, mapped: true }] }]);
  timeline.view.openOn(sides.truth, timeline.width);

  const goTo = ({ time, segment }) => {
    Object.assign(timeline, { time, chosen: segment });
    timeline.view.reveal(time);
    timeline.draw();
    const at = (side) => sides[side].filter((s) => s.start <= time && time < s.end).map(textOf).join(" and ");
    const both = `At ${clock(time, 2)} the truth is ${at("truth") || "nothing"}, and the prediction ${at("predicted") || "nothing"}.`;
    root.querySelector(".about").textContent = segment ? `${both} ${describe(segment)}` : both;
  };
  listenTo(timeline, goTo);
  root.addEventListener("click", ({ target }) => zoomCommands(timeline)[target.dataset.do]?.());
  for (const example of document.querySelectorAll(`[data-in="${root.id}"]`)) {
    example.addEventListener("click", () => {
      goTo({ time: Number(example.dataset.seek) + ROUNDING_S });
      root.scrollIntoView({ block: "center" });
    });
  }
}
