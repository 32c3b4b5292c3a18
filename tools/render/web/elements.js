// Makes elements. Strings only ever become text nodes, so nothing from a dump can be taken for markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

// `tag` may name classes too, as in "p.soft.small".
function element(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  return filled(node, attributes, children);
}

const shape = (name, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

const section = (title, ...children) => element("section", {}, element("h2", {}, title), children);
const counted = (count, one, many = one + "s") => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

function onResize(node, redraw) {
  let width = 0;
  new ResizeObserver(() => {
    if (node.clientWidth !== 0 && node.clientWidth !== width) redraw((width = node.clientWidth));
  }).observe(node);
}

// The rows of the text report have their labels in so many columns.
const LABEL_WIDTH = 12;

function factLine(text) {
  const bare = text.trimStart();
  if (bare.startsWith("| ")) return element("div.code.quote", {}, bare.slice(2));
  if (/^(at|->) /.test(bare)) return element("div.place", {}, bare.replace(/^->/, "→"));
  return element(bare === text ? "div" : "div.soft", {}, bare);
}

function factBlock(rows) {
  const isTable = (row) => row[LABEL_WIDTH - 1] !== " " || /^.{12}[^|]*\S {3,}\S/.test(row);
  if (rows.some(isTable)) return element("pre", { tabindex: 0 }, rows.join("\n"));
  const list = element(rows[0].slice(0, LABEL_WIDTH).trim() ? "dl.facts" : "dl.facts.bare");
  for (const row of rows) {
    const label = row.slice(0, LABEL_WIDTH).trim();
    if (label || !list.lastChild) list.append(element("dt", {}, label), element("dd"));
    list.lastChild.append(factLine(row.slice(LABEL_WIDTH)));
  }
  return list;
}

const factSection = (title, blocks) => blocks.length > 0 && section(title, blocks.map(factBlock));
