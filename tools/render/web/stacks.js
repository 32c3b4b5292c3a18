// The threads' stacks, folded as in the text report. A search also looks into the folds.

function highlighted(text, pattern) {
  return pattern ? text.split(pattern).map((part, i) => (i % 2 === 1 ? element("mark", {}, part) : part)) : text;
}

// Nothing if the pattern is nowhere in it.
function stackCard({ rows, frames }, pattern) {
  const isInRows = !pattern || rows.some((row) => pattern.test(row));
  const hits = pattern ? frames.filter((frame) => pattern.test(frame)) : [];
  if (!isInRows && hits.length === 0) return undefined;
  const [title, ...rest] = rows.map((row) => row.trim());
  const list = element("ol.code", { start: 0 });
  const fill = () => list.firstChild ?? filled(list, {}, frames.map((frame) => element("li", {}, highlighted(frame, pattern))));
  const found = (frame, i) => pattern.test(frame) && element("li", { value: i }, highlighted(frame, pattern));
  return element("article.card", {},
    element("h3", {}, highlighted(title, pattern)),
    element("div.code", {}, rest.map((row) => element(row.startsWith("[") ? "div.soft" : "div", {}, highlighted(row, pattern)))),
    hits.length > 0 && [element("p.small.soft", {}, `Found in ${counted(hits.length, "frame")}:`), element("ol.code", {}, frames.map(found))],
    frames.length > 0 && element("details", { ontoggle: fill }, element("summary", {}, `All ${counted(frames.length, "frame")}`), list));
}

function stacksSection(stacks) {
  const cards = stacks.cards.map(({ rows, frames }) => ({ rows, frames: frames.map((number) => stacks.frames[number]) }));
  if (cards.length === 0) return undefined;
  const list = element("div");
  const tally = element("span.soft", { role: "status" });
  const search = (words) => {
    const pattern = words && new RegExp(`(${words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
    list.replaceChildren();
    filled(list, {}, cards.map((card) => stackCard(card, pattern)));
    tally.textContent = words ? `${list.childElementCount} of ${cards.length}` : "";
  };
  search("");
  return element("section", { id: "stacks" },
    element("div.tools", {}, element("h2", {}, "Stacks"), tally,
      element("input", { type: "search", size: 30, placeholder: "Search every frame", "aria-label": "Search every frame", oninput: (event) => search(event.target.value.trim()) })),
    list);
}
