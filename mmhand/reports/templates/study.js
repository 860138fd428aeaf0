// One video on the page: ties its player, timeline, list and labels together.

const DOUBTS_SHOWN = 4;
const studies = [];

class Study {
  constructor(root) {
    const data = dataOf(root);
    const part = (selector) => root.querySelector(selector);
    learnNames(data.names);
    Object.assign(this, { root, data, part, fixed: fixedSegments(data), hand: "right", lastLabel: "unnamed" });
    this.frames = new Frames(data);
    this.shelf = new Shelf(data);
    this.labels = new Labels(data.segments.map(segmentOf).sort(byTime), () => this.save());
    this.labels.segments = this.shelf.load() ?? this.labels.original;
    this.timeline = new Timeline(part(".timeline"), data.duration);
    this.player = new Player(root, data, (time) => this.showTime(time));
    this.list = new SegmentList(part(".listing"), (segment) => this.pick(segment));
    const onEdit = (...edit) => this.change(...edit);
    this.details = new Details(part(".details"), data.duration, onEdit, () => this.focus());
    this.commands = commandsOf(this);
    this.listen();
    this.refresh();
    // Bouts are few and far between, so their lengths say nothing of how close to look.
    this.timeline.view.openOn(this.labels.segments.filter((s) => !s.amounts), this.timeline.width);
  }

  listen() {
    const onTap = ({ time, row, segment }) => {
      if (row?.editable) this.hand = row.hand;
      this.player.seek(time);
      if (row) this.choose(segment ?? null);
    };
    listenTo(this.timeline, onTap, (...drag) => dragOf(this, ...drag));
    this.root.addEventListener("click", (event) => {
      const button = event.target.closest("button, [data-seek]");
      // After a click, the keys belong to the timeline and not to that button.
      if (button && event.detail) this.focus();
      this.commands[button?.dataset.do]?.();
      const place = event.target.closest("[data-seek]");
      if (!place) return;
      this.player.seek(Number(place.dataset.seek));
      this.root.scrollIntoView();
    });
    this.player.video?.addEventListener("focus", () => this.focus());
    this.shelf.onOtherTab((segments) => {
      this.labels.past.push(this.labels.segments);
      this.labels.segments = segments ?? this.labels.original;
      this.refresh();
    });
  }

  get editable() {
    return this.labels.segments.includes(this.timeline.chosen) ? this.timeline.chosen : null;
  }

  focus() {
    this.timeline.root.focus({ preventScroll: true });
  }

  say(text) {
    this.part(".about").textContent = text;
  }

  showTime(time) {
    const { timeline } = this;
    if (timeline.sketch) this.sketch({ ...timeline.sketch, to: time });
    // While it plays, someone who has panned away is left there.
    if (timeline.view.holds(timeline.time) || this.player.video?.paused !== false) timeline.view.reveal(time);
    timeline.showTime(time);
    this.part(".time").textContent = clock(time, 2);
    this.list.follow(time, timeline.chosen);
  }

  choose(segment) {
    this.timeline.chosen = segment;
    this.timeline.draw();
    this.details.show(this.editable);
    this.list.follow(this.player.time, segment);
    this.say(segment ? describe(segment) : "");
  }

  pick(segment) {
    this.player.seek(segment.start);
    this.choose(segment);
  }

  sketch(span) {
    this.timeline.sketch = span;
    this.timeline.draw();
  }

  preview(segments, chosen) {
    this.timeline.chosen = chosen;
    this.timeline.show(lanesOf(this.data, segments, this.fixed));
  }

  commit(segments, chosen) {
    this.timeline.chosen = chosen;
    this.labels.commit(segments);
  }

  add({ hand, from, to }) {
    const span = { hand, start: Math.min(from, to), end: Math.max(from, to) };
    this.sketch(null);
    if (!isLasting(span)) return this.say("A segment needs at least one frame.");
    const fresh = edited(span, { label: this.lastLabel });
    this.hand = hand;
    this.commit(placed(this.labels.segments, null, fresh), fresh);
    this.details.rename();
  }

  /** Without a `change`, it says why there is none. */
  change(segment, change, refusal) {
    if (!change) {
      this.details.show(segment);
      return this.say(refusal);
    }
    const fresh = edited(segment, change);
    this.lastLabel = fresh.label;
    this.commit(placed(this.labels.segments, segment, fresh), fresh);
  }

  save() {
    const { isEdited, segments } = this.labels;
    this.part(".unsaved").hidden = this.shelf.save(isEdited ? segments : null);
    this.refresh();
  }

  refresh() {
    const { labels, part } = this;
    const all = [...labels.segments, ...this.fixed.others.flat()];
    showLegend(part(".legend"), all);
    this.preview(labels.segments, this.editable);
    this.list.show(all);
    this.details.suggest([...labels.segments.map((s) => s.label), ...this.data.names.map(([label]) => label)]);
    this.choose(this.editable);
    this.showTime(this.player.time);
    this.showDoubts();
    part(".stale").hidden = !labels.isEdited || !labels.original.length;
    part(".earlier").hidden = labels.isEdited || !this.shelf.earlier();
    const usable = { undo: labels.past.length, redo: labels.future.length, revert: labels.isEdited };
    for (const [name, isUsable] of Object.entries(usable)) part(`[data-do=${name}]`).disabled = !isUsable;
  }

  showDoubts() {
    const { doubts, original } = this.labels;
    const buttons = doubts.slice(0, DOUBTS_SHOWN).map((segment) => {
      const words = [segment.score?.toFixed(2), shownName(segment.label), "at", clock(segment.start)];
      const onclick = () => this.pick(segment);
      return Object.assign(element("button", "", words.join(" ").trim()), { onclick });
    });
    const lead = doubts.length ? `Least sure, of ${doubts.length.toLocaleString("en")}:` : "No doubtful segment is left.";
    this.part(".doubts").replaceChildren(lead, ...buttons);
    this.part(".doubts").hidden = !original.some((each) => sureness(each) < UNSURE_SCORE);
  }
}

/** Keys go to the study that has the focus, or else to the first one in sight. */
function onStudyKey(event) {
  const { target, key } = event;
  const isInSight = ({ timeline }) => {
    const { top, bottom } = timeline.root.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  };
  const isPressed = target.closest("button, a, summary") && (key === " " || key === "Enter");
  if (isPressed || target.closest("input, select")) return;
  const focused = studies.find(({ root }) => root.contains(target));
  if (!focused && (key === "ArrowUp" || key === "ArrowDown")) return; // they scroll the page
  const command = (focused ?? studies.find(isInSight))?.commands[commandOfKey(event)];
  if (!command) return;
  event.preventDefault();
  command();
}
