// Puts the page together. Until this has run, and where it may not, the page is the text report.

function remarksOf(answer) {
  const remarks = answer.remarks.flat().map((row) => {
    const [, label, text] = row.match(/^ *(\w+): *(.*)$/);
    return element(`p.remark.${label}`, {}, element("b", {}, `${label}: `), text);
  });
  return remarks.sort((a, b) => b.matches(".fix") - a.matches(".fix"));
}

function verdictHeader(answer) {
  return element("header", {},
    element("p.small.soft", {}, element(`span.state.${answer.state}`, {}, answer.state), "cuhang · ", element("code", {}, answer.kind)),
    element("h1", {}, answer.headline),
    element("p.summary", {}, answer.summary),
    remarksOf(answer));
}

function chainSection(steps) {
  const isLong = steps.length > 4 || steps.join("").length > 220;
  return steps.length > 0 &&
    section("Who waits for whom", element(isLong ? "ol.chain.long" : "ol.chain", {}, steps.map((step) => element("li", {}, step))));
}

function processSections(process) {
  return [
    chainSection(process.chain),
    element("div.pair", {}, factSection("In your program", process.facts), warpsSection(process)),
    timelineSection(process.timeline),
    stacksSection(process.stacks),
    factSection("Process and machine", process.machine),
  ];
}

function groupView({ ranks, title, process }) {
  if (!process) {
    return element("div.example", {}, element("h2", {}, ranks),
      element("p.soft", {}, "This page holds no dump of this group. Use --verbose for more groups, or show one rank's dump by itself."));
  }
  return element("div.example", {}, element("h2", {}, title),
    element("p", {}, element("span.soft", {}, "By its own dump alone: "), process.answer.summary),
    processSections(process));
}

function jobSections(job) {
  const holder = element("div");
  return [
    chainSection(job.chain),
    factSection("In your program", job.facts),
    ranksSection(job, (group) => holder.replaceChildren((group.view ??= groupView(group)))),
    holder,
    factSection("Job", job.machine),
  ];
}

const { job, process } = JSON.parse(document.getElementById("data").textContent);
const sections = [verdictHeader((job ?? process).answer), job ? jobSections(job) : processSections(process)];
const report = element("details", {}, element("summary", {}, "The report as text, to paste"), document.getElementById("report"));
filled(document.querySelector("main"), {}, [sections, element("section", {}, report)]);
