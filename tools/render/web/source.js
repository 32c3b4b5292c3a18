// The source of the running kernels, with the warps at each line.

function sourceRow(line, indent, most) {
  const isAt = line.groups.length > 0;
  const count = (value) => value.toLocaleString("en");
  const text = line.text.slice(indent);
  const doing = line.groups.map((group) => element("div.doing", {}, `↑ ${group}`));
  for (const each of doing) each.style.marginLeft = `${Math.max(text.search(/\S/), 0) * 7.8}px`;
  const row = element(`tr${isAt ? ".at" : line.inside ? ".inside" : ""}${line.telling ? ".telling" : ""}`, {},
    element("td.count", {}, [line.warps > 0 && count(line.warps), line.inside > 0 && `(${count(line.inside)})`].filter(Boolean).join(" ")),
    element("td.number", {}, String(line.number)),
    element("td", {}, text, doing));
  row.style.setProperty("--share", `${(100 * line.warps) / most}%`);
  return row;
}

function listingFigure({ kernel, file, lines }, most) {
  const indent = lines.reduce((least, line) => (/\S/.test(line.text) ? Math.min(least, line.text.search(/\S/)) : least), Infinity);
  const rows = lines.map((line, i) => [
    i > 0 && lines[i - 1].number + 1 < line.number && element("tr", {}, element("td"), element("td.number", {}, "⋮")),
    sourceRow(line, indent, most),
  ]);
  return element("figure.listing", {},
    element("figcaption.small", { title: file }, element("b", {}, file.split("/").at(-1)), element("span.soft", {}, ` · kernel ${kernel}`)),
    element("table.code", {}, rows));
}

function warpsSection({ listings, warps }) {
  if (listings.length === 0) return factSection("Inside the GPU", warps);
  const lines = listings.flatMap((listing) => listing.lines);
  const most = lines.reduce((largest, line) => Math.max(largest, line.warps), 1);
  return section("Warps at each line",
    listings.map((listing) => listingFigure(listing, most)),
    lines.some((line) => line.inside > 0) && element("p.small.soft", {}, "In brackets: warps inside what that line calls."),
    element("details", {}, element("summary", {}, "Blocks, threads and callers"), warps.map(factBlock)));
}
