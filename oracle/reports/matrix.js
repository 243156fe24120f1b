// The matrix of ops by dtype, and the tabs that lead to it.

const STATUSES = ["pass", "fail", "unsupported", "unjudged"];
const SYMBOLS = { pass: "✓", partial: "◐", fail: "✕", known: "!", unjudged: "?", unsupported: "–", empty: "·" };
const FILTERS = {
  "All outcomes": () => true,
  "New failures": (cell) => cell.state === "fail",
  "Known failures": (cell) => cell.known,
  "Now passing": (cell) => cell.fixed,
  "Unsupported": (cell) => cell.counts[2],
  "Unjudged": (cell) => cell.counts[3],
  "Wholly passing": (cell) => cell.state === "pass",
  ...(columns.length > 1 && { "Differing": (cell) => cell.differs }),
};
const FIGURES = { "Show outcomes": null, "Show max ULP": "ulp", "Show share judged": "judged" };
// Rows are drawn a few screens at a time, so that typing stays quick however large the run.
const ROWS_AT_ONCE = 80;

function countsText(cell) {
  const parts = STATUSES.flatMap((status, i) => (cell.counts[i] ? [`${cell.counts[i]} ${status}`] : []));
  return (parts.join(", ") || "no case was run") + (cell.simulated ? " (simulated)" : "");
}

// The panel for one cell.

const restOf = (count, listed) =>
  count > listed.length && html("p", { class: "quiet" }, `The JSON report lists the other ${count - listed.length}.`);

function failuresOf(cell) {
  const cases = cell.cases.map(([id, kind, known]) => html("li", {}, html("code", {}, id), ` ${kind}`, known && ", known"));
  const causes = cell.groups.flatMap(([own, whole]) => [
    causeOf(groups[own]),
    own !== whole && html("p", {}, button(`All ${groups[whole].count} failures of this cause`, { class: "link" }, () => {
      byId("tabs").firstChild.click();
      showCause(whole);
    }))]);
  return [...causes, html("h2", {}, "Failing cases"), html("ul", {}, cases), restOf(cell.counts[1], cases)];
}

function choose(element, ...content) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  element?.classList.add("chosen");
  byId("detail").replaceChildren(...content.flat().filter(Boolean));
  byId("detail").hidden = !element;
  byId("overview").hidden = Boolean(element);
  document.querySelector("aside").scrollTop = 0;
}

function showCell(element, title, cell) {
  const reasons = (cell.reasons ?? []).map(([reason, count]) => html("li", {}, `${count}: ${reason}`));
  const unjudged = (cell.unjudged ?? []).map(([id, reason]) => html("li", {}, html("code", {}, id), `: ${reason}`));
  choose(element,
    html("h2", {}, button("Close", { class: "action" }, () => choose(null)), title),
    html("p", {}, countsText(cell), cell.known && `. The baseline knows ${cell.known} of the failures.`),
    cell.fixed && html("p", {}, `${cell.fixed} known failures now pass.`),
    cell.withheld && html("p", {}, `${cell.withheld} larger cases were not run, since this backend is slow.`),
    cell.groups && failuresOf(cell),
    cell.accuracy && [
      html("h2", {}, cell.counts[1] ? "Accuracy of the cases that did not fail" : "Accuracy"),
      html("p", { id: "accuracy" }, cell.accuracy)],
    cell.unjudged && [html("h2", {}, "Unjudged"), html("ul", { id: "unjudged" }, unjudged), restOf(cell.counts[3], unjudged)],
    cell.reasons && [html("h2", {}, "Unsupported"), html("ul", {}, reasons)]);
}

// The matrix.

for (const column of columns) {
  column.grid = ops.map(() => []);
  for (const [op, dtype, cell] of column.cells) column.grid[op][dtype] = cell;
  column.failing = column.cells.filter(([, , cell]) => cell.state === "fail").length;
}
const families = [...new Set(ops.map(([, family]) => family))];
const inOrder = families.flatMap((family) => [...ops.keys()].filter((op) => ops[op][1] === family));
let visible = [];
let drawMore = () => {};

function cellButton(column, op, dtype) {
  const cell = column.grid[op][dtype];
  if (!cell) return visible.length > 1 && html("button", { class: "absent" }, "·");
  const title = `${ops[op][0]} ${dtypes[dtype]} on ${column.name}`;
  const failures = visible.length === 1 && { fail: `${cell.counts[1] - (cell.known ?? 0)}`, known: `(${cell.known})` }[cell.state];
  const attributes = { class: cell.state + (cell.fixed ? " fixed" : ""), title: `${title}: ${countsText(cell)}` };
  const field = FIGURES[byId("figure").value];
  // Failing cases have no figure, and beside them that of the others would flatter.
  const figure = field && (cell.counts[1] ? SYMBOLS[cell.state] : cell[field] ?? SYMBOLS.empty);
  return button(figure || failures || SYMBOLS[cell.state], attributes, (element) => showCell(element, title, cell));
}

function draw() {
  const words = byId("search").value.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const [family, dtype, wanted] = [byId("family").value, byId("dtype").value, FILTERS[byId("show").value]];
  const holds = (op, d, test) => visible.some((column) => column.grid[op][d] && test(column.grid[op][d]));
  const allowed = [...dtypes.keys()].filter((d) => !dtype || dtypes[d] === dtype);
  const rows = inOrder.filter((op) =>
    (!words.length || words.some((word) => ops[op][0].toLowerCase().includes(word))) &&
    (!family || ops[op][1] === family) && allowed.some((d) => holds(op, d, wanted)));
  const used = allowed.filter((d) => rows.some((op) => holds(op, d, () => true)));
  const body = html("tbody");
  let drawn = 0;
  drawMore = () => {
    for (const op of rows.slice(drawn, drawn + ROWS_AT_ONCE)) {
      if (ops[op][1] !== ops[rows[drawn - 1]]?.[1]) body.append(html("tr", { class: "family" }, html("th", {}, ops[op][1])));
      const cells = used.map((d) => html("td", {}, visible.map((column) => cellButton(column, op, d))));
      body.append(html("tr", { class: "op" }, html("th", { scope: "row" }, ops[op][0]), cells));
      drawn += 1;
    }
    nearEnd.disconnect();
    if (drawn < rows.length) nearEnd.observe(body.lastChild);
  };
  drawMore();
  const heading = html("tr", {}, html("th"), used.map((d) => html("th", { scope: "col" }, dtypes[d].replace("complex", "c"))));
  byId("matrix").classList.toggle("compare", visible.length > 1);
  byId("matrix").classList.toggle("figures", Boolean(FIGURES[byId("figure").value]));
  byId("matrix").replaceChildren(html("thead", {}, heading), body);
  const order = visible.length > 1 ? ", in tab order" : "";
  byId("shown").textContent = rows.length ? `${rows.length} of ${ops.length} ops${order}` : "No op matches";
  byId("scroller").scrollTop = 0;
}

const nearEnd = new IntersectionObserver(
  (entries) => entries.some((entry) => entry.isIntersecting) && drawMore(),
  { root: byId("scroller"), rootMargin: "800px" });

function tab(name, shown, failing) {
  const badge = failing && html("span", { class: "badge fail", title: shown ? "Cells with new failures" : "Causes of new failures" }, String(failing));
  return button([name, badge], { "aria-pressed": false }, (element) => {
    for (const other of byId("tabs").children) other.setAttribute("aria-pressed", other === element);
    document.body.classList.toggle("on-causes", !shown);
    if (!shown) return;
    visible = shown;
    choose(null);
    draw();
  });
}

byId("family").append(...families.map((family) => new Option(family)));
byId("dtype").append(...dtypes.map((dtype) => new Option(dtype)));
byId("show").append(...Object.keys(FILTERS).map((name) => new Option(name)));
byId("figure").append(...Object.keys(FIGURES).map((name) => new Option(name)));
byId("figure").hidden = !columns.some((column) => column.cells.some(([, , cell]) => cell.judged));
const fresh = groups.slice(0, listed).filter((group) => group.gravity !== "known").length;
if (listed) byId("tabs").append(tab("Causes", null, fresh));
byId("tabs").append(...columns.map((column) => tab(column.name, [column], column.failing)));
if (columns.length > 1) byId("tabs").append(tab("Side by side", columns, 0));
byId("figure").addEventListener("change", draw);
byId("filters").addEventListener("input", draw);
byId("filters").addEventListener("change", (event) => event.target.matches("select") && draw());
byId("filters").addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
byId("tabs").firstChild.click();
