// Everything that a button, a key or a drag can do to a study.

const NEW_SEGMENT_S = 1;
const KEYS = new Map([
  [" ", "play"], ["arrowleft", "frameBack"], ["arrowright", "frameOn"],
  ["shift+arrowleft", "secondBack"], ["shift+arrowright", "secondOn"],
  ["arrowup", "previous"], ["arrowdown", "next"], ["n", "nextDoubt"],
  ["l", "useLeft"], ["r", "useRight"], ["i", "markStart"], ["o", "markEnd"], ["escape", "letGo"],
  ["[", "startHere"], ["]", "endHere"], ["enter", "rename"], ["s", "split"], ["c", "confirm"],
  ["delete", "remove"], ["backspace", "remove"], ["d", "download"],
  ["ctrl+z", "undo"], ["ctrl+shift+z", "redo"], ["ctrl+y", "redo"],
  ["+", "zoomIn"], ["=", "zoomIn"], ["-", "zoomOut"], ["0", "zoomAll"],
]);

function commandOfKey(event) {
  // Some keyboards type brackets and signs with Shift or AltGr.
  const isSign = /^[^a-z]$/i.test(event.key) && (event.altKey || !(event.ctrlKey || event.metaKey));
  if (isSign) return KEYS.get(event.key);
  const held = [event.altKey && "alt", (event.ctrlKey || event.metaKey) && "ctrl", event.shiftKey && "shift"];
  return KEYS.get([...held.filter(Boolean), event.key.toLowerCase()].join("+"));
}

function commandsOf(study) {
  const { labels, player, frames, timeline } = study;
  const here = () => (player.time < frames.duration ? frames.stepped(player.time, 0) : frames.duration);
  const go = (time) => player.seek(time);
  const paused = (run) => () => (player.pause(), run());
  const onChosen = (run) =>
    paused(() => (study.editable ? run(study.editable) : study.say("Choose a segment first.")));
  const others = (segment) => labels.segments.filter((each) => each !== segment);
  const moveEdge = (side) =>
    onChosen((s) => study.commit(...withEdge(labels.segments, s, side, here(), frames, true)));
  const useHand = (hand) => () => {
    study.hand = hand;
    study.say(`New segments are for the ${hand} hand.`);
    if (timeline.sketch) study.sketch({ ...timeline.sketch, hand });
  };
  const newFor = (hand) =>
    paused(() => {
      const from = Math.min(here(), frames.time(frames.count - 1));
      const next = labels.segments.find((each) => each.hand === hand && each.start > from + ROUNDING_S);
      study.add({ hand, from, to: Math.min(frames.snap(from + NEW_SEGMENT_S), next?.start ?? Infinity) });
    });
  const neighbour = (step) => () => {
    const { segments } = labels;
    const index = segments.indexOf(timeline.chosen);
    const after = firstWhere(segments.length, (i) => segments[i].start >= player.time - ROUNDING_S);
    const next = segments[index >= 0 ? index + step : after + Math.min(step, 0)];
    if (next) study.pick(next);
  };

  return {
    ...zoomCommands(timeline),
    play: () => player.toggle(),
    frameBack: paused(() => go(frames.stepped(player.time, -1))),
    frameOn: paused(() => go(frames.stepped(player.time, 1))),
    secondBack: () => go(player.time - 1),
    secondOn: () => go(player.time + 1),
    previous: neighbour(-1),
    next: neighbour(1),
    nextDoubt() {
      const { doubts } = labels;
      if (doubts.length) study.pick(doubts[(doubts.indexOf(timeline.chosen) + 1) % doubts.length]);
      else study.say("No doubtful segment is left.");
    },
    useLeft: useHand("left"),
    useRight: useHand("right"),
    newLeft: newFor("left"),
    newRight: newFor("right"),
    markStart() {
      study.sketch({ hand: study.hand, from: here(), to: here() });
      study.say("Go to the segment's end, and press O.");
    },
    markEnd: paused(() =>
      timeline.sketch ? study.add({ ...timeline.sketch, to: here() }) : study.say("Press I at the start first."),
    ),
    letGo() {
      study.sketch(null);
      study.choose(null);
    },
    startHere: moveEdge("start"),
    endHere: moveEdge("end"),
    rename: onChosen(() => study.details.rename()),
    split: onChosen((segment) => {
      const halves = [edited(segment, { end: here() }), edited(segment, { start: here() })];
      if (halves.every(isLasting)) study.commit([...others(segment), ...halves], halves[1]);
      else study.say("Put the playhead inside the segment to split it.");
    }),
    remove: onChosen((segment) => study.commit(others(segment), null)),
    confirm: onChosen((segment) => study.change(segment, {})),
    clear: () => study.commit([], null),
    revert: () => study.commit(labels.original, null),
    useEarlier: () => study.commit(study.shelf.earlier() ?? labels.segments, null),
    undo: () => labels.undo(),
    redo: () => labels.redo(),
    async download() {
      study.say(await downloadClips(studies.filter((each) => each === study || each.labels.isEdited)));
    },
  };
}

/** A drag of an edge, or one that draws; null for a drag that pans. */
function dragOf(study, { time, row, segment, edge, isTouch }, { shiftKey, altKey }) {
  const { labels, frames, player, timeline } = study;
  if (edge && !shiftKey) {
    let outcome = [labels.segments, edge.segment];
    player.pause();
    return {
      move(to) {
        outcome = withEdge(labels.segments, edge.segment, edge.side, frames.snap(to), frames, !altKey);
        study.preview(...outcome);
        player.seek(outcome[1][edge.side]);
      },
      end: () => study.commit(...outcome),
      cancel: () => study.preview(labels.segments, edge.segment),
    };
  }
  if (isTouch || !row?.editable || (segment && !shiftKey)) return null;
  player.pause();
  study.sketch({ hand: row.hand, from: frames.snap(time), to: frames.snap(time) });
  return {
    move: (to) => player.seek(frames.snap(to)),
    end: () => study.add(timeline.sketch),
    cancel: () => study.sketch(null),
  };
}
