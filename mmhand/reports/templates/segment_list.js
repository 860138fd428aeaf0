// The list beside the video. Only the rows in sight exist.

const ROW_PX = 26;
const ROWS_IN_SIGHT = 16;

class SegmentList {
  constructor(root, onPick) {
    Object.assign(this, { root, onPick, rows: [], now: [], buttons: new Map() });
    this.box = root.querySelector(".list");
    this.order = root.querySelector("select");
    this.box.addEventListener("scroll", () => this.draw());
    this.order.addEventListener("change", () => {
      this.box.scrollTop = 0;
      this.show(this.rows);
    });
  }

  show(segments) {
    this.rows = [...segments].sort(this.order.value === "time" ? byTime : bySureness);
    this.root.querySelector(".count").textContent = counted(segments.length, "row");
    this.root.querySelector(".empty").hidden = segments.length > 0;
    this.order.hidden = this.order.value === "time" && !segments.some((s) => sureness(s) < Infinity);
    this.box.firstChild.style.height = `${segments.length * ROW_PX}px`;
    this.draw();
  }

  follow(time, chosen) {
    const now = this.rows.filter(({ start, end }) => start <= time + ROUNDING_S && time + ROUNDING_S < end);
    const isSame = now.length === this.now.length && now.every((each, i) => each === this.now[i]);
    const isByTime = this.order.value === "time";
    const next = isByTime && firstWhere(this.rows.length - 1, (i) => this.rows[i].start > time);
    if (isSame && chosen === this.chosen && next === this.next) return;
    Object.assign(this, { now, chosen, next });
    const lead = now.includes(chosen) || !isByTime ? chosen : (now.at(-1) ?? this.rows[next]);
    const top = this.rows.indexOf(lead) * ROW_PX;
    const { scrollTop, clientHeight } = this.box;
    if (top >= 0 && (top < scrollTop || top + ROW_PX > scrollTop + clientHeight)) {
      this.box.scrollTop = top - clientHeight / 3;
    }
    this.draw();
  }

  button(segment) {
    const cells = [
      element("span", "", clock(segment.start)),
      element("span", "", clock(segment.end)),
      element("span", `key ${segment.hand}`, segment.hand),
      element("span", "", swatch(colourOf(segment.label)), textOf(segment)),
      element("span", "", segment.checked ? "✓" : (segment.score?.toFixed(2) ?? "")),
    ];
    const onclick = () => this.onPick(segment);
    return Object.assign(element("button", "", ...cells), { title: describe(segment), onclick });
  }

  /** Rows that stay in sight keep their elements, and so a click or the focus that they have. */
  draw() {
    const first = Math.max(Math.floor(this.box.scrollTop / ROW_PX) - 1, 0);
    const shown = this.rows.slice(first, first + ROWS_IN_SIGHT);
    for (const [segment, button] of this.buttons) {
      if (shown.includes(segment)) continue;
      button.remove();
      this.buttons.delete(segment);
    }
    const holder = this.box.firstChild;
    shown.forEach((segment, index) => {
      if (!this.buttons.has(segment)) this.buttons.set(segment, this.button(segment));
      const button = this.buttons.get(segment);
      if (holder.children[index] !== button) holder.insertBefore(button, holder.children[index] ?? null);
      button.style.top = `${(first + index) * ROW_PX}px`;
      button.classList.toggle("now", this.now.includes(segment));
      button.classList.toggle("chosen", segment === this.chosen);
    });
  }
}
