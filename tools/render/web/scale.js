// The timeline's axis. It keeps the order of events but not their proportions: every moment at which something happened
// gets room for its marks, and the time between two such moments gets room by its logarithm. A minute's stall would
// otherwise leave nothing of the milliseconds before it.

const NARROWEST_SLOT = 7;
const NAMED_SLOT = 150;

const momentOf = (seconds) => Math.round(seconds * 1e4);

// Maps each moment to the most marks that one lane has there.
function crowdsOf(timeline) {
  const crowds = new Map([[momentOf(timeline.now), 0]]);
  const note = (time, count) => {
    if (time !== undefined) crowds.set(momentOf(time), Math.max(count, crowds.get(momentOf(time)) ?? 0));
  };
  note(timeline.stalled, 0);
  for (const lane of timeline.lanes) {
    const own = new Map();
    for (const { begin, end } of lane.marks) {
      own.set(momentOf(begin), (own.get(momentOf(begin)) ?? 0) + 1);
      note(begin, own.get(momentOf(begin)));
      note(end, 0);
    }
    note(lane.advanced, 0);
    note(lane.span?.begin, 0);
  }
  return new Map([...crowds].sort((a, b) => a[0] - b[0]));
}

// Where the bars have room for their names: the longest quiet stretch that they all cover, or else the very end.
function quietStretch(timeline, moments) {
  const spans = timeline.lanes.filter((lane) => lane.span);
  if (spans.length === 0) return -1;
  const from = momentOf(timeline.stalled ?? Math.max(...spans.map((lane) => lane.span.begin)));
  const length = (i) => (i + 1 < moments.length ? moments[i + 1] - moments[i] : 0);
  return moments.reduce((best, moment, i) => (moment >= from && length(i) > length(best) ? i : best), moments.length - 1);
}

function scaleOf(timeline, available, wantsNames) {
  const crowds = crowdsOf(timeline);
  const moments = [...crowds.keys()];
  const quiet = quietStretch(timeline, moments);
  const quietWidth = quiet < 0 ? 0 : Math.max(190, available * 0.36);
  const gaps = moments.map((moment, i) =>
    i === quiet || i + 1 === moments.length ? 0 : 2 + 5 * Math.log10(1 + (moments[i + 1] - moment) / 10));
  const slots = [...crowds.values()].reduce((a, b) => a + b, 0);
  const margin = 8;
  const spare = available - quietWidth - gaps.reduce((a, b) => a + b, 0) - 2 * margin;
  const slot = wantsNames ? NAMED_SLOT : Math.min(Math.max(spare / slots, NARROWEST_SLOT), NAMED_SLOT);
  const surplus = Math.max(spare - slot * slots, 0);
  const starts = new Map();
  let x = margin + (quiet < 0 ? surplus : 0);
  moments.forEach((moment, i) => {
    starts.set(moment, x);
    x += crowds.get(moment) * slot + gaps[i];
    if (i === quiet) x += quietWidth + surplus;
  });
  return { slot, starts, end: x, width: Math.floor(x + margin), at: (time) => starts.get(momentOf(time)) };
}

// "−12 ms", "+3.104 s".
function offsetText(seconds) {
  const size = Math.abs(seconds);
  if (size < 0.0005) return "0";
  const text = size < 1 ? `${Math.round(size * 1000)} ms` : `${size.toFixed(size < 10 ? 2 : size < 100 ? 1 : 0)} s`;
  return (seconds < 0 ? "−" : "+") + text;
}
