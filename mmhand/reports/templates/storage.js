// Keeps edits in the browser, under the video's fingerprint and the version of its result, so
// that they outlast a reload, a moved folder and a new prediction.

class Shelf {
  constructor({ video, version, title }) {
    this.prefix = `mmhand labels ${video} `;
    this.key = `${this.prefix}${version} ${title}`;
  }

  read(key) {
    try {
      const { saved, rows } = JSON.parse(localStorage.getItem(key));
      return { saved, segments: rows.map(segmentOf) };
    } catch {
      return null; // there is none, or storage is switched off
    }
  }

  load() {
    return this.read(this.key)?.segments;
  }

  /** The newest edits to another result of this video. */
  earlier() {
    try {
      const keys = Object.keys(localStorage).filter((k) => k.startsWith(this.prefix) && k !== this.key);
      return keys.map((key) => this.read(key)).sort((a, b) => b.saved - a.saved)[0]?.segments;
    } catch {
      return undefined;
    }
  }

  /** Whether it worked. Null forgets the edits. */
  save(segments) {
    try {
      if (!segments) localStorage.removeItem(this.key);
      else localStorage.setItem(this.key, JSON.stringify({ saved: Date.now(), rows: segments.map(rowOf) }));
      return true;
    } catch {
      return !segments;
    }
  }

  /** So that a second tab never saves its stale labels over the first one's. */
  onOtherTab(take) {
    addEventListener("storage", ({ key }) => key === this.key && take(this.load()));
  }
}
