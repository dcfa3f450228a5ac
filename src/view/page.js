// Builds the page from its data. Text from the data goes only into text nodes and attributes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const number = (value) => value.toLocaleString("en");

/** `make("p.faint", ...children)`; a child that is null or false is left out. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const button = (text, onclick) => Object.assign(make("button", text), { onclick });

function makeSvg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return element;
}

// ---- The ranks' calls ----

/** Nests `[depth, kind, text]` lines. With `stuck`, the way to the last one is open. */
function steps(lines, stuck) {
  const parents = [make("div")];
  let last;
  lines.forEach(([depth, kind, text], index) => {
    parents.length = Math.min(parents.length, depth + 1);
    if (lines[index + 1]?.[0] > depth && kind === "function") {
      const inner = make("div");
      parents.at(-1).append(make("details", make("summary", text), inner));
      parents.push(inner);
    } else {
      parents.at(-1).append((last = make(`div.step.${kind}`, text)));
    }
  });
  if (stuck) {
    last?.classList.add("stuck");
    parents.slice(1).forEach((inner) => (inner.parentNode.open = true));
  }
  return parents[0];
}

const ENDS = { blocked: "hangs here", aborted: "fails here", crashed: "crashes here", unknown: "not known from here" };
const isMismatch = data.findings[0]?.kind.endsWith("mismatch");

/** The marks of call `index` of a lane, each as its class and its text. */
function marksOf(lane, index) {
  const cause = isMismatch ? "first divergence" : "cause";
  const marks = lane.marks.filter(([step]) => step === index);
  const shown = marks.map(([, site, label]) => (site ? ["related", label] : ["cause", `${cause}: ${label}`]));
  if (lane.end?.[0] !== index) return shown;
  const [, state, label] = lane.end;
  const lucky = state === "blocked" && data.findings[0].symptom.outcome !== "hang";
  const news = marks.some((mark) => mark[2] === label) ? "" : `: ${label}`;
  return [...shown, [state, (lucky ? "can wait here" : ENDS[state]) + news]];
}

function call(lane, cell) {
  if (!cell) return make("div");
  const [index, site, args] = cell;
  const [name, place, source] = data.timeline.sites[site];
  const marks = marksOf(lane, index);
  const subject = data.timeline.arguments[args].match(/\b(?:name|path): (".{1,40}?")/)?.[1];
  const summary = make("summary", name, subject && make("span.subject", ` ${subject}`), make("span.faint", place));
  summary.append(...marks.map(([kind, text]) => make(`div.mark.${kind}`, text)));
  const element = make("details.call", summary);
  if (marks.length) element.classList.add("marked", marks.at(-1)[0]);
  const isEnd = lane.end?.[0] === index;
  const fill = () => {
    if (element.children.length > 1) return;
    const choices = lane.choices.filter(([step]) => step === index);
    element.append(make("div.body",
      source && !isEnd && make("pre", source),
      make("div.faint", `call ${number(index + 1)}`, data.timeline.arguments[args] && `; ${data.timeline.arguments[args]}`),
      choices.map(([, text]) => make("div.step.note", text)),
      lane.beneath[index] && steps(lane.beneath[index], isEnd && lane.end[1] === "blocked")));
  };
  element.ontoggle = fill;
  if (isEnd) {
    element.open = true;
    fill();
  }
  return element;
}

/** Only the rows near a mark are in the document at first. A gap opens from either end. */
function timeline() {
  const { lanes, rows, sites, hiddenRanks, traced } = data.timeline;
  const [NEAR, MORE] = [8, 100];
  const title = (lane) => make("div", lane.ranks, lane.shownAs && make("span.faint", ` as ${lane.shownAs}`));
  const box = make("div.lanes", make("div.row.head", lanes.map(title)));
  box.style.setProperty("--lanes", lanes.length);
  const drawn = new Map();
  let gaps = [];

  function draw(at) {
    if (!drawn.has(at)) drawn.set(at, make("div.row", rows[at].map((cell, lane) => call(lanes[lane], cell))));
  }
  function reveal(from, to) {
    for (let at = Math.max(from, 0); at < Math.min(to, rows.length); at++) draw(at);
    gaps.forEach((gap) => gap.remove());
    gaps = [];
    let [next, before] = [0, box.firstChild];
    const place = (element) => {
      if (before.nextSibling !== element) before.after(element);
      before = element;
    };
    for (const at of [...drawn.keys(), rows.length].sort((a, b) => a - b)) {
      const first = next;
      if (at > first) {
        gaps.push(make("div.gap", `${number(at - first)} more ${at - first > 1 ? "rows" : "row"}`,
          button("show the next", () => reveal(first, first + MORE)),
          at - first > MORE && button("show the last", () => reveal(at - MORE, at))));
        place(gaps.at(-1));
      }
      if (at < rows.length) place(drawn.get(at));
      next = at + 1;
    }
  }
  function go(at) {
    reveal(at - NEAR, at + NEAR + 1);
    box.scrollTop = drawn.get(at).offsetTop - box.clientHeight / 3;
  }

  const rowOf = (lane, step) => rows.findIndex((row) => row[lane]?.[0] === step);
  const rowsOf = (pick) => lanes.flatMap((lane, at) => pick(lane).map(([step]) => rowOf(at, step))).filter((at) => at >= 0);
  const [cause] = rowsOf((lane) => lane.marks.filter(([, site]) => site === 0));
  const ends = rowsOf((lane) => (lane.end ? [lane.end] : []));
  reveal(0, rows.length <= MORE || cause === undefined ? MORE : NEAR);
  [...rowsOf((lane) => lane.marks), ...ends].forEach((at) => reveal(at - NEAR, at + NEAR + 1));

  let found = -1;
  const search = Object.assign(make("input"), { type: "search", size: 24, placeholder: "find a call, line or name" });
  search.setAttribute("aria-label", search.placeholder);
  search.onkeydown = ({ key }) => {
    if (key !== "Enter") return;
    const has = (text) => text.toLowerCase().includes(search.value.toLowerCase());
    const hit = (cell) => cell && (has(sites[cell[1]].join(" ")) || has(data.timeline.arguments[cell[2]]));
    const after = (start) => rows.findIndex((row, at) => at > start && row.some(hit));
    drawn.get(found)?.classList.remove("found");
    found = after(found);
    if (found < 0) found = after(-1);
    search.setCustomValidity(found < 0 ? "No call has that." : "");
    if (!search.reportValidity()) return;
    go(found);
    drawn.get(found).classList.add("found");
  };

  const section = make("section",
    make("div.heading", make("h2", "What each rank calls"),
      cause !== undefined && button(isMismatch ? "first divergence" : "cause", () => go(cause)),
      ends.length > 0 && button("where it stops", () => go(ends[0])), search),
    box,
    hiddenRanks > 0 && make("p.faint", `Ranks without a lane: ${number(hiddenRanks)}.`),
    make("p.faint", traced
      ? "Calls near the start and near a mark unfold into the libraries' steps."
      : "The model has no run that ends like this, so the libraries' steps are not shown."));
  return [section, () => cause !== undefined && go(cause)];
}

// ---- Who waits for whom ----

/** Boxes in a column. Waits that point down run on the right, the others on the left. */
function graph({ outcome, summary, nodes, edges, hidden }) {
  const boxes = nodes.map(({ headline, state, stack, label }) =>
    make(`div.node.${state}`, make("b", headline), make("pre.faint", stack.map((frame) => `> ${frame}`).join("\n")), make("div", label)));
  const picture = makeSvg("svg", {});
  const frame = make(edges.length ? "div.graph.waits" : "div.graph", boxes, picture);
  const arrow = ([from, to, cycle]) => {
    const side = to > from ? 1 : -1;
    const x = boxes[from].offsetLeft + (side > 0 ? boxes[from].offsetWidth : 0);
    const level = (at, part) => boxes[at].offsetTop + boxes[at].offsetHeight * part;
    const [start, end] = [level(from, 0.5 + side * 0.2), level(to, 0.5 - side * 0.2)];
    const bulge = x + side * Math.min(64, 38 + 8 * Math.abs(to - from));
    const tip = `M${x + side * 9},${end - 6} L${x + side},${end} L${x + side * 9},${end + 6}`;
    return makeSvg("path", { d: `M${x},${start} C${bulge},${start} ${bulge},${end} ${x + side},${end} ${tip}`, class: cycle ? "cycle" : "" });
  };
  const redraw = () => picture.replaceChildren(...edges.map(arrow));
  new ResizeObserver(redraw).observe(frame);
  const element = make("div", make("p", make("b", outcome), `: ${summary}`), frame,
    hidden > 0 && make("p.faint", `Groups that are left out: ${number(hidden)}.`));
  afterLayout.push(redraw);
  return element;
}

function replay({ stack, confirmed, predicted, observed, notes, output }) {
  const badge = confirmed ? ["fault", "confirmed"] : confirmed === false ? ["inconclusive", "not confirmed"]
    : [observed.outcome === "pass" ? "clean" : "inconclusive", observed.outcome];
  return make("section.replay",
    make("h2", make(`span.badge.${badge[0]}`, badge[1]), `Real replay on ${stack}`),
    make("div.pair",
      make("div", make("h3", "Predicted"), predicted ? graph(predicted) : "The model cannot tell."),
      make("div", make("h3", "Observed"), graph(observed))),
    notes.map((note) => make("p.faint", note)),
    output && make("details", make("summary", "What the job printed"), make("pre", output)));
}

// ---- The file's bytes ----

const TRACKS = {
  "domains": ["aggregators' domains", null],
  "asked-writes": ["asks to write", "--blue"],
  "asked-reads": ["asks to read", "--violet"],
  "locks": ["locks", "--amber"],
  "awaited": ["waits to lock", "--red"],
  "writes": ["system writes", "--green"],
  "reads": ["system reads", "--faint"],
};

function fileMap({ path, stripe, conflicts, tracks }) {
  const spans = [...tracks.flatMap((track) => track[2]), ...conflicts];
  const size = spans.reduce((most, [from, to]) => Math.max(most, to ?? from + 1), 1);
  const grid = make("div.map");

  function show(first, last) {
    const length = last - first;
    const track = (label, spans, colour, owner) => {
      const visible = spans.filter(([from, to]) => from < last && (to ?? size) > first);
      const element = make("div.track", visible.map(([from, to, who]) => {
        const [left, right] = [Math.max(from, first), Math.min(to ?? size, last)];
        const bar = make("div");
        bar.title = `bytes ${number(from)}${to === null ? " and on" : `+${number(to - from)}`}${who == null ? "" : `, ${owner} ${who}`}`;
        bar.style.left = `${(100 * (left - first)) / length}%`;
        bar.style.width = `${(100 * (right - left)) / length}%`;
        bar.style.background = colour ? `var(${colour})` : `hsl(${(210 + who * 137.5) % 360} 55% 55%)`;
        return bar;
      }));
      element.onclick = ({ clientX }) => {
        const { left, width } = element.getBoundingClientRect();
        const part = Math.max(8, Math.ceil(length / 8));
        const from = Math.max(0, Math.round(first + ((clientX - left) / width) * length - part / 2));
        show(from, from + part);
      };
      return [make("div", label), element];
    };
    const rows = tracks.map(([lane, kind, spans]) => {
      const [what, colour] = TRACKS[kind];
      return track(lane === null ? what : `${data.timeline.lanes[lane].ranks}: ${what}`, spans, colour, "rank");
    });
    if (conflicts.length) rows.unshift(track(make("b.mark.fault", "conflicting bytes"), conflicts, "--red"));
    if (stripe) {
      const [start, count] = [Math.floor(first / stripe), Math.ceil(last / stripe) - Math.floor(first / stripe)];
      const stripes = Array.from({ length: count > 400 ? 0 : count }, (_, at) => [(start + at) * stripe, (start + at + 1) * stripe, start + at]);
      rows.unshift(track(`${number(count)} × ${number(stripe)}-byte stripe`, stripes, "--faint", "stripe"));
    }
    grid.replaceChildren(...rows.flat(), make("div"), make("div.axis", [first, Math.round(first + length / 2), last].map((at) => make("span", number(at)))));
  }

  show(0, size);
  const around = ([from, to]) => show(Math.max(0, from - 2 * (to - from)), to + 2 * (to - from) + 1);
  return make("section.file",
    make("div.heading", make("h2", `The bytes of ${path}`, make("span.faint", " (click to zoom)")),
      conflicts.length > 0 && button("conflict", () => around(conflicts[0])), button("whole file", () => show(0, size))),
    grid);
}

// ---- The page ----

function site({ call, ranks, label, line, source }, index) {
  const quoted = ([at, text]) => make(at === line ? "div.here" : "div", make("span.faint", `${String(at).padStart(3)}  `), text);
  return make(index ? "div.site.related" : "div.site.cause",
    make("div", make("span.mark", label ? `${ranks}: ${label}` : ranks), make("div.faint", call)),
    source.length > 0 && make("pre", source.map(quoted)));
}

const afterLayout = [];
const [first, ...later] = data.findings;
const headline = first?.title ?? (data.verdict === "clean" ? "no fault on any schedule" : "no fault found, but the check is not complete");
const [calls, scrollToCause] = timeline();
const layout = !first ? ".alone" : data.timeline.lanes.length > 4 ? ".wide" : "";
document.title = `${headline} - rankcheck`;
document.querySelector("main").append(make("div",
  make("h1", make(`span.badge.${data.verdict}`, first?.kind ?? data.verdict), headline),
  make("p.faint", `${data.ranks}; ${data.profile}`),
  first && make("p", make("b", "Owner: "), `${first.owner}. `, first.help && [make("b", "Help: "), first.help]),
  [...(first?.notes ?? []), ...data.remarks].map((note) => make("p.faint", note)),
  data.replays.map(replay),
  make(`div.columns${layout}`, make("div", calls, data.files.map(fileMap)), first && make("aside",
    first.symptom && !data.replays.length && [make("h2", first.symptom.edges.length ? "Who waits for whom" : "How it ends"), graph(first.symptom)],
    make("h2", "Source"), first.sites.map(site))),
  later.length > 0 && make("h2", "Later findings"),
  later.map(({ kind, title, sites }) => make("details", make("summary", make("b", kind), `: ${title}`), sites.map(site)))));
[scrollToCause, ...afterLayout].forEach((finish) => finish());
