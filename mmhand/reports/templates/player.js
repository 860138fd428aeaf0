// The video and the playhead. Times count from the first frame, as all of mmhand's do.

// A seek lands this far in, so that rounding never shows the frame before.
const NUDGE_S = 0.002;

class Player {
  constructor(root, { duration, startsAtZero }, onTime) {
    Object.assign(this, { root, duration, onTime, time: 0 });
    this.video = root.querySelector("video");
    if (!this.video) return;
    // A file's own clock may start late. It is not known until the first frame is shown.
    this.needsOffset = !startsAtZero && "requestVideoFrameCallback" in this.video;
    this.offset = null;
    this.sources = placesOf(root, "played");
    this.listen();
    // A page may have more videos than a browser keeps open.
    const watcher = new IntersectionObserver(
      (entries) => {
        if (!entries.some((entry) => entry.isIntersecting)) return;
        watcher.disconnect();
        this.open(this.sources.shift());
      },
      { rootMargin: "600px" },
    );
    watcher.observe(root);
  }

  listen() {
    const { video, root } = this;
    const unplayable = root.querySelector(".unplayable");
    const fail = () => {
      if (this.sources.length) this.open(this.sources.shift());
      else unplayable.hidden = false;
    };
    video.addEventListener("error", fail);
    video.addEventListener("loadedmetadata", () => {
      if (!video.videoWidth) return fail(); // only its sound is in a format that the browser has
      unplayable.hidden = true;
      this.canSeek = video.seekable.length > 0 && video.seekable.end(0) > 0;
      root.querySelector(".unseekable").hidden = this.canSeek;
      if (!this.needsOffset) this.begin(0);
    });
    unplayable.querySelector("input").addEventListener("change", ({ target }) => {
      this.needsOffset = "requestVideoFrameCallback" in video;
      if (target.files.length) this.open(URL.createObjectURL(target.files[0]));
    });
    const follow = () => {
      this.read();
      if (!video.paused) requestAnimationFrame(follow);
    };
    video.addEventListener("play", follow);
    for (const type of ["seeking", "pause"]) video.addEventListener(type, () => this.read());
    video.addEventListener("seeked", () => this.catchUp());
    for (const type of ["play", "pause"]) {
      const button = root.querySelector("[data-do=play]");
      video.addEventListener(type, () => (button.textContent = video.paused ? "Play" : "Pause"));
    }
  }

  open(url) {
    this.offset = null;
    this.video.src = url;
    if (!this.needsOffset) return;
    this.video.cancelVideoFrameCallback(this.waiting ?? 0);
    this.waiting = this.video.requestVideoFrameCallback((_, frame) => this.begin(frame.mediaTime));
  }

  begin(offset) {
    this.offset = offset;
    this.isBehind = this.time > 0;
    this.catchUp();
  }

  read() {
    if (this.offset === null || this.isBehind) return;
    const time = clamp(this.video.currentTime - this.offset, 0, this.duration);
    if (Math.abs(time - this.time) > 2 * NUDGE_S) this.onTime((this.time = time));
  }

  seek(time) {
    this.time = clamp(time, 0, this.duration);
    this.isBehind = true;
    this.catchUp();
    this.onTime(this.time);
  }

  /** One seek at a time: Chromium may never finish one that interrupts another. */
  catchUp() {
    if (!this.isBehind || !this.video || this.offset === null || this.video.seeking) return;
    this.isBehind = false;
    if (this.canSeek) this.video.currentTime = this.offset + this.time + NUDGE_S;
  }

  pause() {
    if (!this.video || this.video.paused) return;
    this.video.pause();
    this.read();
  }

  toggle() {
    if (this.video?.paused) this.video.play().catch(() => {}); // a notice says why it cannot
    else this.pause();
  }
}
