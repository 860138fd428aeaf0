// One video's labels and their history. A segment is never changed, only replaced.

const UNDO_STEPS = 200;
const UNSURE_SCORE = 0.9;

/** What a person has touched is theirs, and no longer has a model's score. */
const edited = (segment, change) => ({ ...segment, ...change, score: null, amounts: null, checked: true });
const overlap = (a, b) => Math.min(a.end, b.end) - Math.max(a.start, b.start) > ROUNDING_S;
const isLasting = ({ start, end }) => end - start > ROUNDING_S;

/** How sure the model was; Infinity where there is nothing to check. */
function sureness({ score, label, amounts, checked, isFixed }) {
  if (checked || isFixed) return Infinity;
  return score ?? (amounts && label.includes("unsure") ? 0 : Infinity);
}

const bySureness = (a, b) => sureness(a) - sureness(b) || byTime(a, b);

/**
 * `segments` with `fresh` in the place of `old`. A hand does one thing at a time, so what `fresh`
 * now covers gives way; what already lay beside `old`, as two objects' regions may, stays.
 */
function placed(segments, old, fresh) {
  const layBeside = (other) => old?.hand === other.hand && overlap(old, other);
  const isTwin = (other) => other.start === fresh.start && other.end === fresh.end;
  return segments
    .flatMap((other) => {
      if (other === old) return [];
      if (other.hand !== fresh.hand || !overlap(other, fresh)) return [other];
      if (layBeside(other) && !isTwin(other)) return [other];
      return [{ ...other, end: fresh.start }, { ...other, start: fresh.end }].filter(isLasting);
    })
    .concat(fresh);
}

/** Moves an edge by at most what leaves a frame. A neighbour that `touches` it keeps touching. */
function withEdge(segments, segment, side, time, frames, touches) {
  const far = side === "start" ? "end" : "start";
  const [keepInside, inwards] = side === "start" ? [Math.min, -1] : [Math.max, 1];
  const edge = keepInside(time, frames.stepped(segment[far], inwards));
  const fresh = edited(segment, { [side]: edge });
  if (!isLasting(fresh)) return [segments, segment];
  const shrinks = (segment[side] - edge) * inwards > 0;
  const follows = (other) =>
    other !== segment && other.hand === segment.hand && Math.abs(other[far] - segment[side]) <= ROUNDING_S;
  const moved = segments.map((each) => (touches && shrinks && follows(each) ? { ...each, [far]: edge } : each));
  return [placed(moved, segment, fresh), fresh];
}

class Labels {
  constructor(original, onChange) {
    Object.assign(this, { original, onChange, segments: original, past: [], future: [] });
  }

  get isEdited() {
    return this.segments !== this.original;
  }

  get doubts() {
    return this.segments.filter((each) => sureness(each) < UNSURE_SCORE).sort(bySureness);
  }

  commit(segments) {
    if (segments === this.segments) return this.onChange();
    this.past = [...this.past.slice(1 - UNDO_STEPS), this.segments];
    this.future = [];
    this.segments = segments === this.original ? segments : [...segments].sort(byTime);
    this.onChange();
  }

  travel(from, to) {
    if (!from.length) return;
    to.push(this.segments);
    this.segments = from.pop();
    this.onChange();
  }

  undo() {
    this.travel(this.past, this.future);
  }

  redo() {
    this.travel(this.future, this.past);
  }
}
