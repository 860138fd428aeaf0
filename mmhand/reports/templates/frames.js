// The frames of the video that is played, which may be unevenly spaced.

// Stored times are rounded, so one that is this little before a frame means that frame.
const ROUNDING_S = 0.0015;

class Frames {
  constructor({ fps, frameTimes, duration }) {
    Object.assign(this, { fps, frameTimes, duration });
    this.count = frameTimes?.length ?? Math.max(Math.round(duration * fps), 1);
  }

  /** When a frame starts. After the last comes the video's end. */
  time(index) {
    if (index >= this.count) return this.duration;
    return Number((this.frameTimes?.[index] ?? index / this.fps).toFixed(4));
  }

  at(time) {
    return Math.max(firstWhere(this.count, (index) => this.time(index) > time + ROUNDING_S) - 1, 0);
  }

  stepped(time, frames) {
    return this.time(clamp(this.at(time) + frames, 0, this.count));
  }

  /** The nearest edge between two frames. */
  snap(time) {
    const [before, after] = [this.stepped(time, 0), this.stepped(time, 1)];
    return time - before < after - time ? before : after;
  }
}
