// Threads and streams up to the dump.

const AXIS_HEIGHT = 26;
const ROW_HEIGHT = 24;
const LANE_PADDING = 4;
const MARK_HEIGHT = 20;

const rowsOf = (lane) => (lane.overlaps ? 2 : 1);
const heightOf = (lane) => rowsOf(lane) * ROW_HEIGHT + 2 * LANE_PADDING;

function placed(node, { x, y, width, height }) {
  Object.assign(node.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  return node;
}

// The marks of a lane, and then its span.
function boxesOf(lane, top, scale) {
  const y = top + LANE_PADDING + (ROW_HEIGHT - MARK_HEIGHT) / 2;
  let free = 0;
  const boxes = lane.marks.map((mark) => {
    const x = Math.max(scale.at(mark.begin), free);
    free = Math.max(x + scale.slot, scale.at(mark.end));
    return { lane, mark, x, y, width: free - x - 2, height: MARK_HEIGHT };
  });
  if (!lane.span) return boxes;
  // A head's turn cannot come before it was queued.
  const head = lane.isStream ? boxes.find((box) => box.mark.tone !== "done") : undefined;
  const x = Math.max(scale.at(lane.span.begin), lane.overlaps ? (head?.x ?? 0) : free);
  const width = Math.max(scale.end - x, NARROWEST_SLOT);
  return [...boxes, { lane, mark: lane.span, isSpan: true, x, y: y + (rowsOf(lane) - 1) * ROW_HEIGHT, width, height: MARK_HEIGHT }];
}

function arrow(kind, x1, y1, x2, y2) {
  const back = y2 > y1 ? -5 : 5;
  const middle = (y1 + y2) / 2;
  return [
    shape("path", { class: kind, d: `M${x1} ${y1}C${x1} ${middle} ${x2} ${middle} ${x2} ${y2}` }),
    shape("path", { class: kind === "waits" ? kind : "", d: `M${x2 - 4} ${y2 + back}L${x2} ${y2}l4 ${back}` }),
  ];
}

class Chart {
  constructor(timeline) {
    this.timeline = timeline;
    this.origin = timeline.stalled ?? timeline.now;
    this.plot = element("div.plot", { onkeydown: (event) => this.move(event) });
    this.scroller = element("div.scroller", {}, this.plot);
    this.detail = element("div.detail.small", { "aria-live": "polite" }, element("span.soft", {}, "Select a mark for its details."));
    this.wantsNames = false;
    onResize(this.scroller, () => this.draw());
  }

  draw() {
    const { lanes, stalled } = this.timeline;
    const scale = (this.scale = scaleOf(this.timeline, this.scroller.clientWidth, this.wantsNames));
    const parts = [];
    let top = AXIS_HEIGHT;
    this.boxes = lanes.map((lane) => {
      parts.push(placed(element("div.rule"), { x: 0, y: top, width: scale.width, height: 1 }));
      top += heightOf(lane);
      return boxesOf(lane, top - heightOf(lane), scale);
    });
    if (stalled !== undefined) {
      const x = scale.at(stalled) - 1;
      parts.unshift(placed(element("div.stall"), { x, y: 0, width: scale.width - x, height: top }));
    }
    this.lines = shape("svg", { width: scale.width, height: top, "aria-hidden": true });
    Object.assign(this.plot.style, { width: `${scale.width}px`, height: `${top}px` });
    this.plot.replaceChildren();
    filled(this.plot, {}, [parts, this.ticks(), this.boxes.map((boxes) => [boxes.map((box) => this.button(box)), this.behind(boxes)]), this.lines]);
    const all = this.boxes.flat();
    this.current = all.find((box) => box.isSpan && box.mark.tone === "blamed") ?? all.at(-1);
    if (this.current) this.current.button.tabIndex = 0;
    this.drawLines();
    this.scroller.scrollLeft = scale.width;
  }

  // The stall's start and the dump always have a label, and other moments where there is room.
  ticks() {
    const { scale, timeline } = this;
    const [room, lastRoom] = [72, 110];
    const tick = (tag, x, width, text) => placed(element(tag, {}, text), { x, y: 0, width, height: AXIS_HEIGHT });
    const hasStall = timeline.stalled !== undefined;
    const ticks = [tick("div.tick.last", scale.end - lastRoom, lastRoom, hasStall ? `${offsetText(timeline.now - this.origin)}: dump` : "dump")];
    const taken = [[scale.end - lastRoom, Infinity]];
    const add = (x, width, text) => {
      if (taken.some(([from, to]) => x < to && from < x + width)) return;
      taken.push([x, x + width]);
      ticks.push(tick("div.tick", x - 1, width, text));
    };
    if (hasStall) add(scale.at(timeline.stalled), 80, "0: stall");
    for (const [moment, x] of scale.starts) add(x, room, offsetText(moment / 1e4 - this.origin));
    return ticks;
  }

  button(box) {
    const { mark, isSpan } = box;
    const isNamed = box.width >= 40;
    const text = isSpan ? `${mark.state} ${mark.name}` : mark.name;
    // Cut short, CUDA's calls would all read the same.
    const brief = box.width < 110 ? text.replace(/^cu(da)?(?=[A-Z])/, "") : text;
    const label = isSpan ? element("span", {}, text) : isNamed ? brief : mark.tone === "blamed" && "!";
    const attributes = { tabindex: -1, title: text, "aria-label": `${box.lane.title}: ${mark.name}, ${mark.state}`, onfocus: () => this.select(box), onclick: () => box.button.focus() };
    box.button = placed(element(`button.mark.${mark.tone}${isNamed ? ".named" : ""}`, attributes, label), box);
    return box.button;
  }

  behind(boxes) {
    const last = boxes.findLast((box) => !box.isSpan);
    if (!last?.lane.behind) return undefined;
    const x = last.x + last.width;
    return placed(element("div.behind", { title: last.lane.behind }, last.lane.behind), { ...last, x, width: Math.max(this.scale.end - x, 0) });
  }

  // All waits, but only those launches that concern the selected mark or the culprit.
  drawLines() {
    const lines = [];
    let waits = 0;
    for (const [fromLane, fromMark, toLane, toMark, isWait] of this.timeline.links) {
      const [from, to] = [this.boxes[fromLane].at(fromMark ?? -1), this.boxes[toLane].at(toMark ?? -1)];
      const [y1, y2] = to.y > from.y ? [from.y + MARK_HEIGHT, to.y] : [from.y, to.y + MARK_HEIGHT];
      const x = this.scale.end - 14 - 14 * (waits % 8);
      if (isWait) lines.push(arrow("waits", x, y1, x, y2)), ++waits;
      else if (to === this.boxes[toLane].find((box) => box.mark.tone === "blamed") || from === this.current || to === this.current)
        lines.push(arrow("queues", from.x + Math.min(from.width, to.width) / 2, y1, to.x + to.width / 2, y2));
    }
    for (const [box] of this.boxes) {
      if (box?.lane.advanced === undefined) continue;
      lines.push(shape("path", { class: "advanced", d: `M${this.scale.at(box.lane.advanced) - 1} ${box.y - 2}v${rowsOf(box.lane) * ROW_HEIGHT}` }));
    }
    this.lines.replaceChildren(...lines.flat());
  }

  select(box) {
    const { lane, mark, isSpan } = box;
    filled(this.current.button, { tabindex: -1, "aria-current": false }, []);
    filled(box.button, { tabindex: 0, "aria-current": true }, []);
    this.current = box;
    const [begin, end] = [mark.begin, mark.end].map((time) => offsetText(time - this.origin));
    const when = isSpan ? `since ${begin}` : lane.isStream ? `queued at ${begin}` : begin === end ? `at ${begin}` : `from ${begin} to ${end}`;
    this.detail.replaceChildren(
      element("div", {}, element("b", {}, mark.name), ` · ${mark.state} · ${lane.title} · ${when}`),
      element("div.code.soft", {}, mark.details),
      ...mark.place.map(factBlock));
    this.drawLines();
  }

  move(event) {
    const lanes = this.boxes.filter((boxes) => boxes.length > 0);
    const row = lanes.findIndex((boxes) => boxes.includes(this.current));
    const column = lanes[row].indexOf(this.current);
    const distance = (box) => Math.max(box.x - this.current.x, this.current.x - box.x - box.width, 0);
    const nearest = (boxes) => boxes?.reduce((best, box) => (distance(box) <= distance(best) ? box : best));
    const targets = {
      ArrowLeft: lanes[row][column - 1], ArrowRight: lanes[row][column + 1], Home: lanes[row][0], End: lanes[row].at(-1),
      ArrowUp: nearest(lanes[row - 1]), ArrowDown: nearest(lanes[row + 1]),
    };
    if (!Object.hasOwn(targets, event.key)) return;
    event.preventDefault();
    targets[event.key]?.button.focus();
  }
}

function timelineSection(timeline) {
  if (timeline.lanes.length === 0) return undefined;
  const chart = new Chart(timeline);
  const names = timeline.lanes.map((lane) => {
    const name = element("div", { title: lane.title }, lane.title);
    name.style.height = `${heightOf(lane)}px`;
    return name;
  });
  const toggle = (event) => {
    event.target.setAttribute("aria-pressed", (chart.wantsNames = !chart.wantsNames));
    chart.draw();
  };
  const key = (kind, text) => element("span.soft", {}, element(`span.key.${kind}`), text);
  return element("section", { id: "timeline" },
    element("div.tools", {}, element("h2", {}, "Timeline"),
      key("mark.done", "done"), key("mark.pending", "unfinished"), key("mark.blamed", "culprit"), key("advanced", "last seen to finish work"),
      element("span.soft", {}, "↓ waits for"),
      element("button", { "aria-pressed": false, onclick: toggle }, "Show names")),
    element("div.chart", {}, element("div.names", {}, names), chart.scroller),
    element("p.small.soft.caption", {},
      "Not to scale. A stream's marks show when work was queued, and its bar since when it was seen to be first. GPU times are not known.",
      timeline.omitted > 0 && ` Left out: ${counted(timeline.omitted, "more thread or stream", "more threads and streams")}; --verbose and --trace hold more.`),
    chart.detail);
}
