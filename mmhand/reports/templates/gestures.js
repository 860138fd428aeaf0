// Turns the mouse, the wheel and fingers on a timeline into taps, drags, pans and zooms.

const DRAG_PX = { mouse: 3, touch: 8 };
const REACH_PX = { mouse: 5, touch: 18 };

/** What lies under a pointer: its time, and perhaps a row, a segment and an edge to drag. */
function pointedAt(timeline, event) {
  const isTouch = event.pointerType === "touch";
  const [time, row] = [timeline.timeAt(event.clientX), timeline.rowAt(event.clientY)];
  const away = (other) => Math.abs(timeline.x(other) - timeline.x(time));
  const reach = REACH_PX[isTouch ? "touch" : "mouse"];
  const near = (row?.segments ?? []).filter(
    ({ start, end }) => (start <= time && time < end) || Math.min(away(start), away(end)) <= reach,
  );
  const segment = near.find(({ start, end }) => start <= time && time < end) ?? near[0];
  // A finger is too blunt to pick among edges, and a narrow segment would be all edge.
  const isRoomy = (each) => timeline.x(each.end) - timeline.x(each.start) >= 3 * reach;
  const edges = near
    .filter((each) => row.editable && (each === timeline.chosen || (!isTouch && isRoomy(each))))
    .flatMap((each) => ["start", "end"].map((side) => ({ segment: each, side })))
    .filter((edge) => away(edge.segment[edge.side]) <= reach)
    .sort((a, b) => away(a.segment[a.side]) - away(b.segment[b.side]));
  const edge = [timeline.chosen, segment].map((s) => edges.find((e) => e.segment === s)).find(Boolean);
  return { time, row, segment, edge: edge ?? edges[0], isTouch };
}

/**
 * `onTap` gets what was pointed at. `onDrag` gets that and the event, and may claim the drag by
 * returning {move(time), end(), cancel()}. Any other drag pans.
 */
function listenTo(timeline, onTap, onDrag = () => null) {
  const { tracks, overview, view } = timeline;
  const fingers = new Map();
  let press = null;

  const gap = () => Math.abs([...fingers.values()].reduce((a, b) => a - b)) + 1;
  tracks.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    // First, so that a name which is being typed is taken before anything is pointed at.
    timeline.root.focus({ preventScroll: true });
    tracks.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, event.clientX);
    press?.drag?.cancel();
    const place = pointedAt(timeline, event);
    press = fingers.size === 1 ? { place, x: event.clientX, start: view.start } : null;
  });

  tracks.addEventListener("pointermove", (event) => {
    if (!fingers.has(event.pointerId)) {
      tracks.classList.toggle("at-edge", Boolean(pointedAt(timeline, event).edge));
      return;
    }
    const before = gap();
    fingers.set(event.pointerId, event.clientX);
    if (fingers.size === 2) {
      const middle = [...fingers.values()].reduce((a, b) => a + b) / 2;
      view.zoom(gap() / before, timeline.timeAt(middle));
    }
    if (!press) return;
    const moved = event.clientX - press.x;
    if (!press.hasMoved) {
      if (Math.abs(moved) < DRAG_PX[press.place.isTouch ? "touch" : "mouse"]) return;
      Object.assign(press, { hasMoved: true, drag: onDrag(press.place, event) });
    }
    if (press.drag) press.drag.move(timeline.timeAt(event.clientX));
    else view.set(press.start - (moved / timeline.width) * view.span);
  });

  for (const type of ["pointerup", "pointercancel"]) {
    tracks.addEventListener(type, (event) => {
      const ended = press;
      fingers.delete(event.pointerId);
      press = null;
      if (type === "pointercancel") ended?.drag?.cancel();
      else if (ended?.hasMoved) ended.drag?.end();
      else if (ended) onTap(ended.place);
    });
  }

  // A plain turn of the wheel still scrolls the page.
  const onWheel = (event) => {
    const sideways = event.deltaX || (event.shiftKey ? event.deltaY : 0);
    if (event.ctrlKey || event.metaKey) {
      view.zoom(Math.exp(-clamp(event.deltaY, -50, 50) / 100), timeline.timeAt(event.clientX));
    } else if (Math.abs(sideways) >= Math.abs(event.deltaY)) {
      view.set(view.start + (sideways / timeline.width) * view.span);
    } else return;
    event.preventDefault();
  };
  tracks.addEventListener("wheel", onWheel, { passive: false });

  for (const type of ["pointerdown", "pointermove"]) {
    overview.addEventListener(type, (event) => {
      if (type === "pointerdown") overview.setPointerCapture(event.pointerId);
      if (!overview.hasPointerCapture(event.pointerId)) return;
      const share = (event.clientX - overview.getBoundingClientRect().left) / timeline.width;
      view.set(share * view.duration - view.span / 2);
    });
  }
}

const zoomCommands = (timeline) => ({
  zoomIn: () => timeline.view.zoom(2, timeline.time),
  zoomOut: () => timeline.view.zoom(0.5, timeline.time),
  zoomAll: () => timeline.view.set(0, Infinity),
});
