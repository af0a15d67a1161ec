// Shows the report that is in the page. Only the cells in view are in the document.

/**
 * @typedef {{title: string, name: string, path: string[], labels: string}} End
 * @typedef {number[]} Runs A value and how often it comes, and so on.
 * @typedef {object} Report
 * @property {End[]} sources In the order of the tree, and then the addresses.
 * @property {End[]} destinations
 * @property {Runs[]} access By source, numbers of accesses.
 * @property {Runs[]} egress By source, numbers of verdicts.
 * @property {Runs[]} ingress By destination, numbers of verdicts.
 * @property {{text: string, shade: string}[]} accesses
 * @property {number[][][]} verdicts Reasons, each as the numbers of two texts: the ports, and the cause.
 * @property {string[]} texts
 */

/**
 * A row or a column: one end, or a namespace. An open namespace is a heading, with no members of its own.
 * @typedef {{key: string, name: string, title: string, depth: number, members: number[], open?: boolean}} Line
 */

const CELL = 24;
const ROW_HEAD = 260;
const COLUMN_HEAD = 190;
/** The page starts with as much of the tree unfolded as gives no more lines than this. */
const COMFORTABLE = 40;
const SHADES = ["blank", "none", "all", "some", "doubt"];
const OUTSIDE = "(outside the cluster)";

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const filters = ["from", "to"].map((id) => /** @type {HTMLInputElement} */ (byId(id)));
/** @type {Report} */
const report = JSON.parse(byId("report").textContent ?? "");
const axes = [report.sources, report.destinations];

const shades = report.access.map((runs) => {
  const row = new Uint8Array(report.destinations.length);
  for (let at = 0, column = 0; at < runs.length; at += 2) {
    row.fill(SHADES.indexOf(report.accesses[runs[at]].shade), column, (column += runs[at + 1]));
  }
  return row;
});

/** Namespaces above this depth are open, but for those that were clicked. */
let openDepth = 0;
/** @type {Map<string, boolean>} */
const clicked = new Map();
/** @type {Line[][]} */
let lines = [[], []];
/** @type {Map<string, number[]>} */
const tallies = new Map();
let chosen = ["", ""];

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children Strings become text, never markup.
 */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

/**
 * @param {Runs} runs
 * @param {number} position
 */
function valueAt(runs, position) {
  let at = 0;
  for (let passed = runs[1]; passed <= position; passed += runs[at + 1]) at += 2;
  return runs[at];
}

/** @param {End} end */
const pathOf = (end) => (end.path.length > 0 ? end.path : [OUTSIDE]);

/** @param {number} axis */
function layOut(axis) {
  const words = filters[axis].value.toLowerCase().split(/\s+/);
  /** @type {Line[]} */
  const made = [];
  /** @type {Map<string, Line>} */
  const groups = new Map();
  axes[axis].forEach((end, number) => {
    const path = pathOf(end);
    const text = `${end.title} ${path.join("/")} ${end.labels}`.toLowerCase();
    if (!words.every((word) => text.includes(word))) return;
    for (const [depth, name] of path.entries()) {
      const key = JSON.stringify(path.slice(0, depth + 1));
      let group = groups.get(key);
      if (!group) {
        group = { key, name, title: name, depth, members: [], open: clicked.get(key) ?? depth < openDepth };
        groups.set(key, group);
        made.push(group);
      }
      if (!group.open) {
        group.members.push(number);
        return;
      }
    }
    made.push({ key: String(number), name: end.name, title: end.title, depth: path.length, members: [number] });
  });
  return made;
}

/**
 * How many of the pairs have each shade.
 * @param {Line} from
 * @param {Line} to
 */
function tally(from, to) {
  const key = `${from.key} ${to.key}`;
  let counts = tallies.get(key);
  if (!counts) {
    counts = SHADES.map(() => 0);
    for (const source of from.members) for (const destination of to.members) counts[shades[source][destination]]++;
    if (from.members.length * to.members.length > 64) tallies.set(key, counts);
  }
  return counts;
}

/** @param {number[]} counts */
function shadeOf([, none, all, some, doubt]) {
  if (all + some + doubt === 0) return none > 0 ? "none" : "blank";
  if (all + some === 0) return "doubt";
  if (none + doubt > 0) return "mixed";
  return some > 0 ? "some" : "all";
}

/**
 * @param {number} source
 * @param {number} destination
 */
function showRules(source, destination) {
  const [from, to] = [report.sources[source].title, report.destinations[destination].title];
  const access = report.accesses[valueAt(report.access[source], destination)];
  /** @param {number} verdict */
  const reasons = (verdict) => {
    const items = report.verdicts[verdict].map(([ports, cause]) =>
      element("li", {}, element("b", {}, report.texts[ports]), `: ${report.texts[cause]}`),
    );
    return element("ul", {}, ...items);
  };
  byId("detail").replaceChildren(
    element("h2", {}, `${from} → ${to}`),
    element("p", { class: `answer ${access.shade}` }, access.text),
    element("h3", {}, `Egress from ${from}`),
    reasons(valueAt(report.egress[source], destination)),
    element("h3", {}, `Ingress to ${to}`),
    reasons(valueAt(report.ingress[destination], source)),
  );
}

/**
 * @param {Line} from
 * @param {Line} to
 */
function showPairs(from, to) {
  const counts = tally(from, to);
  const [, none, all, some, doubt] = counts;
  const open = all + some + doubt;
  const items = [];
  // Closed pairs are listed only if there are no others.
  search: for (const source of from.members) {
    for (const destination of to.members) {
      if (shades[source][destination] < (open > 0 ? 2 : 1)) continue;
      const { text } = report.accesses[valueAt(report.access[source], destination)];
      const title = `${report.sources[source].title} → ${report.destinations[destination].title}`;
      const link = element("button", { type: "button" }, title);
      link.onclick = () => showRules(source, destination);
      if (items.push(element("li", {}, link, `: ${text}`)) === 50) break search;
    }
  }
  const summary = `${all + some} of ${open + none} pairs are open${doubt > 0 ? `, and ${doubt} depend on the plugin` : ""}`;
  byId("detail").replaceChildren(
    element("h2", {}, `${from.title} → ${to.title}`),
    element("p", { class: `answer ${shadeOf(counts)}` }, summary),
    element("ul", {}, ...items),
    items.length < (open || none) ? "Unfold or filter to see the rest." : "",
  );
}

/**
 * @param {Line} line
 * @param {number} axis
 */
function heading(line, axis) {
  const style = `--depth: ${Math.min(line.depth, 8)}`;
  let label = element("span", { title: line.title, style }, line.name);
  if (line.open !== undefined) {
    const text = line.open ? `▾ ${line.name}` : `▸ ${line.name} (${line.members.length})`;
    const attributes = { id: `${axis} ${line.key}`, type: "button", title: line.title, "aria-expanded": `${line.open}`, style };
    label = element("button", attributes, text);
    label.onclick = () => {
      clicked.set(line.key, !line.open);
      update();
    };
  }
  return element("th", { scope: axis === 0 ? "row" : "col", class: chosen[axis] === line.key ? "chosen" : "" }, label);
}

/**
 * @param {Line} from
 * @param {Line} to
 */
function cell(from, to) {
  const shade = shadeOf(tally(from, to));
  if (shade === "blank") return element("td", {}, element("div", {}));
  const isPair = from.members.length * to.members.length === 1;
  const access = isPair ? ` : ${report.accesses[valueAt(report.access[from.members[0]], to.members[0])].text}` : "";
  const attributes = {
    id: `cell ${from.key} ${to.key}`,
    type: "button",
    class: shade,
    title: `${from.title} → ${to.title}${access}`,
    "aria-pressed": `${chosen[0] === from.key && chosen[1] === to.key}`,
  };
  const button = element("button", attributes, shade === "doubt" ? "?" : "");
  button.onclick = () => {
    chosen = [from.key, to.key];
    if (isPair) showRules(from.members[0], to.members[0]);
    else showPairs(from, to);
    draw();
  };
  return element("td", {}, button);
}

function draw() {
  const scroller = byId("scroller");
  const spans = [
    [scroller.scrollTop, scroller.clientHeight - COLUMN_HEAD],
    [scroller.scrollLeft, scroller.clientWidth - ROW_HEAD],
  ];
  const [rows, columns] = spans.map(([offset, room], axis) => {
    const count = Math.max(1, Math.floor(room / CELL));
    const first = Math.max(0, Math.min(Math.round(offset / CELL), lines[axis].length - count));
    return lines[axis].slice(first, first + count);
  });
  const focused = document.activeElement?.id;
  byId("matrix").replaceChildren(
    element("tr", {}, element("td", { class: "corner" }, "from ↓  to →"), ...columns.map((to) => heading(to, 1))),
    ...rows.map((from) => element("tr", {}, heading(from, 0), ...columns.map((to) => cell(from, to)))),
  );
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function update() {
  lines = [layOut(0), layOut(1)];
  tallies.clear();
  const [height, width] = lines.map((it) => (it.length + 1) * CELL);
  byId("extent").style.cssText = `height: ${COLUMN_HEAD + height}px; width: ${ROW_HEAD + width}px`;
  const [sources, destinations] = lines.map((it) => it.reduce((sum, line) => sum + line.members.length, 0));
  byId("count").textContent = `${sources} of ${axes[0].length} sources, ${destinations} of ${axes[1].length} destinations.`;
  draw();
}

/** @param {number} depth */
function openTo(depth) {
  openDepth = depth;
  clicked.clear();
}

function openToFit() {
  const deepest = Math.max(1, ...axes[0].map((end) => end.path.length));
  const narrowed = [0, 1].filter((axis) => filters[axis].value !== "");
  const fits = () => (narrowed.length > 0 ? narrowed : [0]).every((axis) => layOut(axis).length <= COMFORTABLE);
  for (openTo(deepest); openDepth > 0 && !fits(); ) openDepth--;
  update();
}

filters.forEach((filter) => (filter.oninput = openToFit));
byId("fold").onclick = () => {
  openTo(0);
  update();
};
byId("unfold").onclick = () => {
  openTo(Infinity);
  update();
};
byId("scroller").onscroll = draw;
window.onresize = draw;
openToFit();

export {};
