// The stretch of time that a timeline shows.

const SHORTEST_VIEW_S = 0.5;
// A timeline opens so that the shorter segments have about this much room for their labels.
const LEGIBLE_PX = 44;
// An empty timeline has room to draw segments of this length.
const EMPTY_SEGMENT_S = 1.5;

class View {
  constructor(duration, onChange) {
    Object.assign(this, { duration, onChange, start: 0, span: duration });
  }

  get end() {
    return this.start + this.span;
  }

  set(start, span = this.span) {
    this.span = this.allowed(span);
    this.start = clamp(start, 0, this.duration - this.span);
    this.onChange();
  }

  allowed(span) {
    return Math.min(Math.max(span, SHORTEST_VIEW_S), this.duration);
  }

  /** The time `fixed` stays where it is on the screen. */
  zoom(factor, fixed) {
    if (!this.holds(fixed)) fixed = this.start + this.span / 2;
    const span = this.allowed(this.span / factor);
    this.set(fixed - ((fixed - this.start) * span) / this.span, span);
  }

  holds(time) {
    return this.start <= time && time <= this.end;
  }

  reveal(time) {
    if (!this.holds(time)) this.set(time - this.span / 5);
  }

  openOn(segments, width) {
    const lengths = segments.map(({ start, end }) => end - start).sort((a, b) => a - b);
    const short = lengths[Math.floor(lengths.length / 4)];
    const span = Math.max(((short ?? EMPTY_SEGMENT_S) * width) / LEGIBLE_PX, 3);
    const first = segments.reduce((least, { start }) => Math.min(least, start), this.duration);
    this.set(short ? first - span / 20 : 0, span > 0.8 * this.duration ? this.duration : span);
  }
}
