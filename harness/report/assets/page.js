"use strict";
// Model text enters the page only as text nodes.

const PAGE = 10;
const byId = (id) => document.getElementById(id);
const [chooser, form, list, more] = ["choose-cell", "filters", "row-list", "more"].map(byId);
const filters = form.elements;
const moves = new Map([...form.querySelectorAll("[data-margin]")].map((option) => [option.value, option]));
const count = (number) => number.toLocaleString("en-US");
let cell;
let matches;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function chooseCell(name) {
  chooser.value = name;
  for (const panel of document.querySelectorAll("[data-panel]")) panel.hidden = panel.dataset.panel !== name;
  cell = JSON.parse(byId(`rows-${name}`).textContent);
  const reasons = new Set(cell.rows.flatMap((row) => row.sides.map((side) => side.reason)).filter(Boolean));
  filters.reason.replaceChildren(new Option("any", ""), ...[...reasons].sort().map((each) => new Option(each)));
}

function isShown(move) {
  const show = filters.show.value;
  const margin = moves.get(move).dataset.margin;
  return show === "all" || show === move || show === margin || (show === "total" && margin !== "");
}

function passesFilters(row) {
  const { reason, split, changed, search } = filters;
  const wanted = search.value.trim().toLowerCase();
  const texts = () => [row.id, ...row.sides.map((side) => side.text.flat().join(""))];
  return (
    (!reason.value || row.sides.some((side) => side.reason === reason.value)) &&
    (!split.value || row.split === split.value) &&
    (!changed.value || String(row.changed) === changed.value) &&
    (!wanted || texts().some((text) => text.toLowerCase().includes(wanted)))
  );
}

function refresh() {
  const held = cell.rows.filter((row) => isShown(row.move));
  const total = Object.entries(cell.totals).reduce((sum, [move, n]) => sum + (isShown(move) ? n : 0), 0);
  matches = held.filter(passesFilters);
  const sample = held.length < total ? `, of which this page holds ${count(held.length)}` : "";
  const filtered = matches.length < held.length ? `; the filters keep ${count(matches.length)}` : "";
  byId("status").textContent = `${count(total)} ${total === 1 ? "row" : "rows"}${sample}${filtered}.`;
  list.replaceChildren();
  showMore();
}

function showMore() {
  const start = list.childElementCount;
  const added = matches.slice(start, start + PAGE).map(rowView);
  list.append(...added);
  more.hidden = list.childElementCount >= matches.length;
  // The answer is what the reader came for, and it is usually at the end.
  for (const text of added.flatMap((row) => [...row.querySelectorAll("pre")])) {
    const mark = text.querySelector("mark");
    text.scrollTop = mark ? mark.offsetTop - text.clientHeight / 2 : text.scrollHeight;
  }
}

function rowView(row) {
  const move = moves.get(row.move);
  const facts = [row.gold && ["gold", row.gold], ["split", row.split], ...Object.entries(row.signals)];
  const heading = element(
    "header",
    "",
    element("b", "", row.id),
    element("span", `badge ${move.dataset.margin}`, move.textContent),
    ...facts.filter(Boolean).map(([name, value]) => element("span", "small", `${name} `, element("b", "", value))),
  );
  const states = row.move.split("-");
  const sides = row.sides.map((side, index) => sideView(side, ["Initial", "Final"][index], states[index]));
  return element("article", "", heading, element("div", "sides", ...sides));
}

function sideView(side, stage, state) {
  // A number stands for that many characters left out of a very long text.
  const [before, span, after] = side.text.map((pieces) =>
    pieces.filter(Boolean).map((piece) =>
      typeof piece === "number" ? element("span", "gap", `${count(piece)} characters left out`) : piece,
    ),
  );
  const parts = [...before, ...(span.length ? [element("mark", "", ...span)] : []), ...after];
  const text = element("pre", "", ...(parts.length ? parts : [element("span", "gap", "no text")]));
  text.tabIndex = 0;
  const outcome = side.reason ? [`${state}: ${side.reason}`] : [element("code", "", side.answer), ` ${state}`];
  const remarks = side.remarks.map((remark) => `; ${remark}`);
  return element("div", "", element("p", "small", element("b", "", stage), " ", ...outcome, ...remarks), text);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link?.dataset.cell) {
    form.reset();
    chooseCell(link.dataset.cell);
    filters.show.value = link.dataset.show ?? "total";
    refresh();
  } else if (link && "figure" in link.dataset) {
    link.href = link.closest("figure").querySelector("img").src;
  }
});
chooser.addEventListener("change", () => {
  chooseCell(chooser.value);
  refresh();
  if (byId("cell").getBoundingClientRect().top > innerHeight / 2) byId("cell").scrollIntoView();
});
form.addEventListener("input", refresh);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
chooseCell(chooser.value);
refresh();
