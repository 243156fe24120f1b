"use strict";
// Text from the report reaches the page only as text nodes and attribute values, never as markup.
const byId = (id) => document.getElementById(id);
const { ops, dtypes, columns, groups, listed } = JSON.parse(byId("data").textContent);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function button(text, attributes, action) {
  const element = html("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", () => action(element));
  return element;
}

// The plot: each element's error as a dot, over its allowed interval as a bar.

function captionOf({ unit, outside, elements }) {
  const count = `Outside: ${outside} of ${elements}.`;
  if (unit === "ulp") return ["Error in ULP, against the allowed interval", `Dots are errors and bars are allowed. ${count}`];
  const together = "No one error is too large. Together they are, or they lean one way.";
  const key = "Dots are errors, and rounding alone puts most between −1 and 1. Bars are the limit for one element.";
  return ["Error in multiples of the expected noise", `${key} ${outside ? count : together}`];
}

function plotOf({ points, elements }, description) {
  const [width, height, left, right, top, bottom] = [446, 220, 62, 10, 26, 38];
  const squash = (ulps) => Math.sign(ulps) * Math.log10(1 + Math.abs(ulps));
  const finite = points.flatMap((point) => [point.error, point.below, point.above]).filter((ulps) => ulps !== null);
  const [least, most] = [Math.min(-0.5, ...finite.map(squash)) * 1.1, Math.max(0.5, ...finite.map(squash)) * 1.1];
  const y = (ulps) => top + ((most - squash(ulps)) / (most - least)) * (height - top - bottom);
  const step = (width - left - right) / points.length;
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
  const marks = [];
  const taken = [];
  const powers = Array.from({ length: 300 }, (_, power) => Number(`1e${power}`));
  for (const tick of [0, ...powers.flatMap((power) => [power, -power])]) {
    const at = y(tick);
    if (at < top + 4 || at > height - bottom || taken.some((other) => Math.abs(other - at) < 22)) continue;
    taken.push(at);
    const text = Math.abs(tick) > 1000 ? tick.toExponential().replace("+", "") : String(tick);
    marks.push(svg("line", { x1: left, x2: width - right, y1: at, y2: at }), label(left - 6, at + 4, "end", text));
  }
  if (points.some((point) => point.error === null)) marks.push(label(left - 6, 17, "end", "nan, inf"));
  points.forEach((point, i) => {
    const [x, bar] = [left + step * (i + 0.5), Math.min(step, 40)];
    const upper = point.above === null ? top : y(point.above);
    const lower = point.below === null ? height - bottom : y(point.below);
    const dot = { cx: x, cy: point.error === null ? 13 : y(point.error), r: point.allowed ? 2.2 : 3.5 };
    marks.push(svg("g", {},
      svg("title", {}, `element ${point.index}: ${point.text}`),
      svg("rect", { x: x - bar / 2, y: upper - 1, width: bar, height: Math.max(lower - upper, 0) + 2 }),
      svg("circle", { ...dot, class: point.allowed ? "inside" : "outside" })));
    if (points.length <= 8 || i % 8 === 0) marks.push(label(x, height - 22, "middle", String(point.index)));
  });
  const axis = points.length < elements ? "element (the worst of each stretch)" : "element";
  marks.push(label((width + left) / 2, height - 7, "middle", axis));
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description }, marks);
}
