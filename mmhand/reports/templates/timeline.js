// Draws lanes of segments. Only what is in view, and wide enough to point at, is an element;
// the rest is painted, so two hours cost no more elements than ten seconds.

const ELEMENT_PX = 4;
const LABEL_PX = 16;
const TICK_PX = 80;
const TICKS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];
const HAND_COLOURS = { left: "#0072b2", right: "#c25400" };

const fillOf = (segment) => segment.colour ?? colourOf(segment.label);

/** On whole pixels, since narrow bars would blend into a colour that is no action's. */
function paintBar(context, [left, width], top, height) {
  context.fillRect(Math.floor(left), top, Math.max(Math.round(width), 1), height);
}

/** Those that are `urgent` come last, so that no neighbour in the same pixel hides them. */
const inPaintOrder = (segments) => [...segments.filter((s) => !s.urgent), ...segments.filter((s) => s.urgent)];

/** As few rows as keep overlapping segments apart. */
function packed(segments) {
  const rows = [[]];
  for (const segment of [...segments].sort(byTime)) {
    const row = rows.find((each) => !(each.at(-1)?.end > segment.start + ROUNDING_S));
    if (row) row.push(segment);
    else rows.push([segment]);
  }
  return rows;
}

function hatching(context) {
  const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
  const pen = tile.getContext("2d");
  pen.strokeStyle = "#b9c0c6";
  pen.stroke(new Path2D("M0 6L6 0"));
  return context.createPattern(tile, "repeat");
}

class Timeline {
  constructor(root, duration) {
    Object.assign(this, { root, rows: [], time: 0, chosen: null, sketch: null });
    this.view = new View(duration, () => this.draw());
    this.map = element("canvas");
    this.window = element("div", "window");
    this.overview = element("div", "overview", this.map, this.window);
    this.axis = element("div", "axis");
    this.lanes = element("div");
    this.playhead = element("div", "playhead");
    this.tracks = element("div", "tracks", this.axis, this.lanes, this.playhead);
    root.append(this.overview, this.tracks);
    this.width = root.clientWidth;
    new ResizeObserver(() => {
      if (this.width === root.clientWidth) return;
      this.width = root.clientWidth;
      requestAnimationFrame(() => this.redraw());
    }).observe(root);
  }

  x(time) {
    return ((time - this.view.start) / this.view.span) * this.width;
  }

  timeAt(clientX) {
    const share = (clientX - this.tracks.getBoundingClientRect().left) / this.width;
    return clamp(this.view.start + share * this.view.span, 0, this.view.duration);
  }

  rowAt(clientY) {
    return this.rows.find(({ box }) => {
      const { top, bottom } = box.getBoundingClientRect();
      return top <= clientY && clientY < bottom;
    });
  }

  /** A lane may have a `title`, `note` and `hand`. Its rows have `segments` or a `curve`. */
  show(lanes) {
    this.rows = [];
    const boxes = lanes.map(({ title, note, hand, rows }) => {
      const lane = element("div", `lane ${hand ?? ""}`);
      lane.dataset.lane = title ?? "";
      if (title) lane.append(element("div", "lane-title", element("b", "", title), ` ${note ?? ""}`));
      for (const row of rows) {
        const [canvas, bars] = [element("canvas"), element("div")];
        const box = lane.appendChild(element("div", `row ${row.style ?? ""}`, canvas, bars));
        this.rows.push({ segments: [], ...row, hand, canvas, bars, box });
      }
      return lane;
    });
    this.lanes.replaceChildren(...boxes);
    for (const row of this.rows) row.height = row.box.clientHeight;
    this.redraw();
  }

  redraw() {
    const height = this.overview.clientHeight;
    const context = painter(this.map, this.width, height);
    const rows = this.rows.filter((row) => row.mapped && row.segments.length);
    const [scale, band] = [this.width / this.view.duration, height / rows.length];
    rows.forEach(({ segments }, index) => {
      for (const each of segments) {
        context.fillStyle = fillOf(each);
        paintBar(context, [each.start * scale, (each.end - each.start) * scale], index * band, band);
      }
    });
    this.draw();
  }

  draw() {
    const { start, end, span, duration } = this.view;
    Object.assign(this.root.dataset, { start, end });
    this.window.style.left = `min(${(100 * start) / duration}%, 100% - 5px)`;
    this.window.style.width = `${(100 * span) / duration}%`;
    this.drawAxis();
    for (const row of this.rows) {
      const context = painter(row.canvas, this.width, row.height);
      if (row.curve) this.drawCurve(context, row);
      else this.drawSegments(context, row);
    }
    this.showTime(this.time);
  }

  showTime(time) {
    this.time = time;
    this.playhead.style.left = `${clamp(this.x(time), -9, this.width + 9)}px`;
  }

  drawAxis() {
    const { start, end, span } = this.view;
    const step = TICKS_S.find((each) => (each / span) * this.width >= TICK_PX) ?? span / 4;
    const ticks = [];
    for (let index = Math.ceil(start / step); index * step < end; index++) {
      const tick = element("span", "", clock(index * step, step < 1 ? 1 : 0));
      tick.style.left = `${this.x(index * step)}px`;
      if (this.x(index * step) < this.width - TICK_PX / 2) ticks.push(tick);
    }
    this.axis.replaceChildren(...ticks);
  }

  /** Left and width in pixels, cut to the view so that a label stays in sight; null if outside. */
  place(start, end) {
    const [left, right] = [Math.max(this.x(start), 0), Math.min(this.x(end), this.width)];
    return right >= left ? [left, right - left] : null;
  }

  drawSegments(context, row) {
    const paint = (place) => paintBar(context, place, 0, row.height);
    const bars = [];
    const add = (bar, [left, width]) => {
      Object.assign(bar.style, { left: `${left}px`, width: `${Math.max(width, ELEMENT_PX)}px` });
      bars.push(bar);
    };
    context.fillStyle = hatching(context);
    row.unseen?.map((span) => this.place(...span)).filter(Boolean).forEach(paint);
    for (const segment of inPaintOrder(row.segments)) {
      const place = this.place(segment.start, segment.end);
      if (!place) continue;
      const isChosen = segment === this.chosen;
      if (!isChosen && (place[1] < ELEMENT_PX || row.style === "marks")) {
        context.fillStyle = fillOf(segment);
        paint(place);
        continue;
      }
      const text = place[1] >= LABEL_PX ? textOf(segment) : "";
      const bar = element("div", `segment${isChosen ? " chosen" : ""}`, text);
      bar.title = describe(segment);
      bar.style.background = fillOf(segment);
      add(bar, place);
    }
    const { hand, from, to } = this.sketch ?? {};
    const sketched = row.editable && hand === row.hand && this.place(Math.min(from, to), Math.max(from, to));
    if (sketched) add(element("div", "sketch"), sketched);
    row.bars.replaceChildren(...bars);
  }

  /** Both hands' degrees, scaled to what is in view and broken where they are not known. */
  drawCurve(context, { curve, times, height }) {
    const first = Math.max(firstWhere(times.length, (i) => times[i] >= this.view.start) - 1, 0);
    const stop = firstWhere(times.length, (i) => times[i] > this.view.end) + 1;
    const parts = Object.keys(HAND_COLOURS).map((hand) => [hand, curve[hand].slice(first, stop)]);
    const ranges = parts.map(([, values]) => {
      const known = values.filter((value) => value !== null);
      const [low, high] = [Math.min, Math.max].map((pick) => known.reduce((a, b) => pick(a, b), known[0] ?? 0));
      return { middle: (low + high) / 2, size: high - low };
    });
    // A least range, or a still hand's jitter would fill the row.
    const range = Math.max(180, ...ranges.map(({ size }) => size));
    parts.forEach(([hand, values], index) => {
      context.beginPath();
      values.forEach((value, at) => {
        if (value === null) return;
        const y = height / 2 - ((value - ranges[index].middle) / range) * (height - 4);
        context[values[at - 1] == null ? "moveTo" : "lineTo"](this.x(times[first + at]), y);
      });
      Object.assign(context, { strokeStyle: HAND_COLOURS[hand], lineWidth: 1.5, lineJoin: "round" });
      context.stroke();
    });
    const scale = `↕ ${Math.round(range)}°`;
    Object.assign(context, { fillStyle: "#f1f4f6", font: "11px system-ui, sans-serif" });
    context.fillRect(0, 0, context.measureText(scale).width + 6, 15);
    context.fillStyle = "#5d6770";
    context.fillText(scale, 3, 12);
  }
}
