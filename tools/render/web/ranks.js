// A job's ranks as a grid. It is a few paths, however many ranks there are.

const SIGNS = { culprit: "✕", odd: "◆", absent: "?", usual: "·" };
const MOST_SIGNS = 300;
const MOST_LISTED_GROUPS = 64;

// Gives each run the number of its first cell, and each group its size and kind.
function seatRanks(job) {
  let cell = 0;
  const absent = { kind: "absent", size: 0 };
  for (const group of job.groups) group.size = 0;
  const runs = job.runs.map(([rank, count, number, host, pid]) => {
    const group = job.groups[number] ?? absent;
    group.size += count;
    return { rank, count, group, host, pid, cell: (cell += count) - count };
  });
  const largest = job.groups.reduce((size, group) => (group.blamed ? size : Math.max(size, group.size)), 0);
  for (const group of job.groups) group.kind = group.blamed ? "culprit" : group.size * 2 <= largest ? "odd" : "usual";
  return { runs, absent, total: cell };
}

class Grid {
  constructor({ runs, total }, choose) {
    Object.assign(this, { runs, total, choose });
    this.cell = (runs.find((run) => run.group.blamed) ?? runs[0]).cell;
    this.caption = element("p.small", { role: "status" });
    this.holder = element("div");
    onResize(this.holder, (width) => this.draw(width));
  }

  runAt(cell) {
    return this.runs.findLast((run) => run.cell <= cell);
  }

  // Rows are a multiple of eight wide, so that the same GPU of every host falls into the same columns.
  draw(width) {
    const fitting = Math.sqrt((width * 300) / this.total);
    this.size = Math.floor(Math.min(Math.max(fitting, 3), 40, width / 8));
    this.columns = Math.min(Math.floor(width / this.size / 8) * 8, this.total);
    const [right, bottom] = [this.columns * this.size, Math.ceil(this.total / this.columns) * this.size];
    this.cursor = shape("rect", { class: "cursor", width: this.size, height: this.size });
    const cellAt = (event) => {
      const { left, top } = event.currentTarget.getBoundingClientRect();
      const along = (pixels) => Math.max(Math.floor(pixels / this.size), 0);
      return along(event.clientY - top) * this.columns + Math.min(along(event.clientX - left), this.columns - 1);
    };
    const attributes = {
      class: "grid", width: right, height: bottom, overflow: "visible", tabindex: 0, role: "application",
      "aria-label": "Ranks. The arrow keys move, and Enter shows a rank's group.",
      onpointermove: (event) => this.point(cellAt(event)),
      onclick: (event) => this.pick(cellAt(event)),
      onkeydown: (event) => this.move(event),
    };
    this.holder.replaceChildren(shape("svg", attributes, this.cells(), this.gaps(right, bottom), this.signs(), this.cursor));
    this.point(this.cell);
  }

  corner(cell) {
    return [(cell % this.columns) * this.size, Math.floor(cell / this.columns) * this.size];
  }

  cells() {
    const paths = { usual: "", odd: "", absent: "", culprit: "" };
    for (const { cell, count, group } of this.runs) {
      for (let at = cell, length; at < cell + count; at += length) {
        length = Math.min(cell + count - at, this.columns - (at % this.columns));
        paths[group.kind] += `M${this.corner(at)}h${length * this.size}v${this.size}h${-length * this.size}z`;
      }
    }
    return Object.entries(paths).map(([kind, d]) => shape("path", { class: `cells ${kind}`, d }));
  }

  gaps(right, bottom) {
    let d = "";
    for (let x = 0.5; x <= right + 1; x += this.size) d += `M${x} 0V${bottom}`;
    for (let y = 0.5; y <= bottom + 1; y += this.size) d += `M0 ${y}H${right}`;
    return shape("path", { class: "gaps", d, "stroke-width": this.size >= 20 ? 3 : 1 });
  }

  // Large cells bear their number and sign. Among small ones, the first of each odd stretch gets a ring with the sign beside it.
  signs() {
    const signs = [];
    const text = (kind, x, y, words) => shape("text", { class: kind, x, y }, words);
    const add = ({ rank, cell, group: { kind } }, i) => {
      const [x, y] = this.corner(cell + i).map((edge) => edge + this.size / 2 + 0.5);
      if (this.size < 30) {
        signs.push(shape("circle", { class: `ring ${kind}`, cx: x, cy: y, r: this.size / 2 + 6 }));
        const side = (this.size / 2 + 16) * (x > 60 ? -1 : 1);
        signs.push(shape("circle", { class: `cells ${kind}`, cx: x + side, cy: y, r: 9 }), text(kind, x + side, y, SIGNS[kind]));
      } else if (kind === "usual") signs.push(text(kind, x, y, rank === null ? "pid" : String(rank + i)));
      else signs.push(text(kind, x, y - 7, rank === null ? "pid" : String(rank + i)), text(kind, x, y + 7, SIGNS[kind]));
    };
    if (this.size >= 30) {
      for (const run of this.runs) for (let i = 0; i < run.count; ++i) add(run, i);
      return signs;
    }
    const firsts = this.runs.filter((run, i) => run.group.kind !== "usual" && run.group !== this.runs[i - 1]?.group);
    firsts.sort((a, b) => (b.group.blamed ?? 0) - (a.group.blamed ?? 0));
    for (const run of firsts.slice(0, MOST_SIGNS).reverse()) add(run, 0);
    return signs;
  }

  point(cell) {
    this.cell = Math.min(Math.max(cell, 0), this.total - 1);
    const [x, y] = this.corner(this.cell);
    filled(this.cursor, { x, y }, []);
    const { rank, pid, host, group, cell: first } = this.runAt(this.cell);
    const name = rank === null ? `pid ${pid}` : `rank ${rank + this.cell - first}`;
    const standing = group.blamed ? "to blame" : group.size === 1 ? "no other has its stack" : `same stack as ${counted(group.size - 1, "other")}`;
    this.caption.replaceChildren(element("b", {}, name), group.kind === "absent" ? " left no dump" : ` on ${host}: ${standing}`);
  }

  pick(cell) {
    this.point(cell);
    this.choose(this.runAt(this.cell).group);
  }

  find(rank) {
    const run = this.runs.find((each) => each.rank !== null && each.rank <= rank && rank < each.rank + each.count);
    if (run) this.pick(run.cell + rank - run.rank);
    else this.caption.replaceChildren(`There is no rank ${rank}.`);
  }

  move(event) {
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.columns, ArrowDown: this.columns, Home: -this.total, End: this.total };
    if (event.key === "Enter" || event.key === " ") this.pick(this.cell);
    else if (Object.hasOwn(steps, event.key)) this.point(this.cell + steps[event.key]);
    else return;
    event.preventDefault();
  }
}

// `show` is given the group that the reader chooses.
function ranksSection(job, show) {
  const seating = seatRanks(job);
  const sign = (kind) => element(`span.sign.${kind}`, { "aria-hidden": true }, SIGNS[kind]);
  const listed = job.groups.filter((group, i) => group.process || i < MOST_LISTED_GROUPS);
  const choose = (group) => {
    if (group.kind === "absent") return;
    for (const each of listed) each.button.setAttribute("aria-pressed", each === group);
    show(group);
  };
  for (const group of listed) {
    group.button = element("button", { onclick: () => choose(group) }, sign(group.kind), element("b", {}, group.ranks),
      group.blamed > 0 && ", to blame", element("span.soft", {}, ` ${group.place?.[0]?.[0].trim() ?? ""}`));
  }
  choose(job.groups[0]);
  if (seating.total === 0) return undefined;
  const grid = new Grid(seating, choose);
  const find = (event) => event.target.value && grid.find(Math.trunc(event.target.valueAsNumber));
  return element("section", { id: "ranks" },
    element("div.tools", {}, element("h2", {}, "Ranks, grouped by stack"),
      seating.total > 64 && element("input", { type: "number", min: 0, placeholder: "Find a rank", "aria-label": "Find a rank", oninput: find })),
    grid.holder, element("div.detail", {}, grid.caption),
    element("div.groups", {}, listed.map((group) => group.button),
      listed.length < job.groups.length && element("div.soft", {}, `and ${counted(job.groups.length - listed.length, "more group")}`),
      seating.absent.size > 0 && element("div", {}, sign("absent"), `${counted(seating.absent.size, "rank")} left no dump`)));
}
