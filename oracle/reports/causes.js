// The list of causes, and all that is known of one.

const terms = (rows) => html("dl", {}, rows.flatMap(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]));
const gravityOf = ({ gravity }) => html("span", { class: `badge ${gravity.toLowerCase().replace(" ", "-")}` }, gravity);

function replayOf(command) {
  const text = html("pre", { class: "replay" }, command);
  const copy = button("Copy", { class: "action" }, async (element) => {
    getSelection().selectAllChildren(text);
    await navigator.clipboard?.writeText(command).then(() => (element.textContent = "Copied"), () => {});
  });
  return [html("h3", {}, "Replay", copy), text];
}

// The heat map: the output as rows along its last axis, darker where more of a cell's elements are wrong.
function heatOf({ case: id, shape, wrong, rows }) {
  const [width, left, top] = [446, 46, 20];
  const elements = shape.reduce((product, length) => product * length, 1);
  const columns = shape.at(-1) ?? 1;
  const lines = elements / columns;
  const across = Math.min((width - left - 8) / rows[0].length, 28);
  const down = Math.min(144 / rows.length, 28);
  const span = (cell, cells, length) => {
    const [start, stop] = [cell, cell + 1].map((edge) => Math.floor((edge * length) / cells));
    return stop - start > 1 ? `s ${start} to ${stop - 1}` : ` ${start}`;
  };
  const cells = rows.flatMap((row, i) => [...row].map((ninths, j) => {
    const share = { 0: "none", 9: "all or nearly all" }[ninths] ?? `up to ${Math.ceil((100 * ninths) / 9)}%`;
    const box = { x: left + j * across, y: top + i * down, width: across, height: down };
    const look = ninths > 0 ? { class: "hot", "fill-opacity": 0.4 + (0.6 * ninths) / 9 } : { class: "cold" };
    return svg("rect", { ...box, ...look },
      svg("title", {}, `row${span(i, rows.length, lines)}, column${span(j, row.length, columns)}: ${share} wrong`));
  }));
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, String(text));
  const [right, bottom] = [left + across * rows[0].length, top + down * rows.length];
  const labels = [label(left, 14, "start", 0), label(left - 6, top + 10, "end", 0),
    columns > 1 && label(right, 14, "end", columns - 1), lines > 1 && label(left - 6, bottom - 1, "end", lines - 1)];
  const title = "Where the errors lie";
  return [
    html("h3", {}, title),
    svg("svg", { class: "heat", viewBox: `0 0 ${width} ${bottom + 8}`, role: "img", "aria-label": title }, cells, labels),
    html("p", { class: "quiet" }, `${wrong} of ${elements} elements are wrong in the output [${shape.join(", ")}] of `,
      html("code", {}, id), ". The last axis runs across, and all the others run down."),
  ];
}

function exampleOf({ rows, replay, plot }) {
  const [title, caption] = plot ? captionOf(plot) : [];
  const figure = plot && [html("h3", {}, title), plotOf(plot, title), html("p", { class: "quiet" }, caption)];
  return html("section", { class: "example" }, terms(rows), replayOf(replay), figure);
}

function membersOf({ members }) {
  const row = (tag, cells) => html("tr", {}, cells.map((text, i) => html(i ? tag : "th", {}, String(text) || "–")));
  const rows = members.map(([op, dtype, failed, all, ...figures]) => row("td", [`${op} ${dtype}`, `${failed} of ${all}`, ...figures]));
  return [
    html("h3", {}, "Failures, and the accuracy of the cases that did not fail"),
    html("div", { class: "members" }, html("table", { class: "totals" }, row("th", ["op", "fail", "max ULP", "judged"]), rows)),
  ];
}

function causeOf(group) {
  return html("article", {},
    html("h2", {}, gravityOf(group), " ", group.cause),
    html("p", { class: "quiet" }, group.title),
    terms(group.findings),
    html("div", { class: "pair" }, group.heat && html("section", {}, heatOf(group.heat)), html("section", {}, membersOf(group))),
    html("div", { class: "pair" }, group.examples.map(exampleOf)));
}

function showCause(number) {
  [...byId("list").children].forEach((entry, own) => entry.setAttribute("aria-pressed", own === number));
  byId("cause").replaceChildren(causeOf(groups[number]));
  byId("cause").scrollTop = 0;
}

byId("list").append(...groups.slice(0, listed).map((group, number) => button([
  gravityOf(group), html("span", { class: "count" }, String(group.count)), html("b", {}, group.cause),
  html("span", { class: "quiet where" }, group.title),
], {}, () => showCause(number))));
if (listed) showCause(0);
