import { badge, card, dollars, duration, h, moment, remark, svg, toneOf } from "./elements.js";

const BOX = { width: 124, height: 46, across: 156, down: 62 };
const CHART = { labels: 120, width: 440, row: 26 };

const short = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function graph(run, address, chosen) {
  const columns = Map.groupBy(run.tasks, (task) => task.depth);
  const rows = Math.max(...[...columns.values()].map((tasks) => tasks.length));
  const at = new Map();
  for (const [depth, tasks] of columns)
    tasks.forEach((task, row) => at.set(task.id, [2 + depth * BOX.across, 2 + (row + (rows - tasks.length) / 2) * BOX.down]));
  const edge = (dep, task) => {
    const [[left, from], [right, to]] = [at.get(dep), at.get(task.id)];
    const [x, y, end] = [left + BOX.width, from + BOX.height / 2, to + BOX.height / 2];
    const isCritical = task.critical && run.criticalPath[run.criticalPath.indexOf(task.id) - 1] === dep;
    return svg("path", { d: `M${x},${y} C${x + 25},${y} ${right - 25},${end} ${right},${end}`, class: isCritical ? "critical" : "" });
  };
  const box = (task) =>
    svg(
      "a",
      { href: `${address}/${task.id}`, class: `${toneOf(task.state)} ${task.id === chosen ? "chosen" : ""}`, "aria-label": task.id, transform: `translate(${at.get(task.id)})` },
      svg("rect", { width: BOX.width, height: BOX.height, rx: 6 }),
      svg("text", { x: 10, y: 19, class: "name" }, short(task.id, 14)),
      svg("text", { x: 10, y: 36 }, `${task.state}${task.total > 1 ? ` ${task.done}/${task.total}` : ""}`),
    );
  const [width, height] = [(columns.size - 1) * BOX.across + BOX.width + 4, (rows - 1) * BOX.down + BOX.height + 4];
  const edges = run.tasks.map((task) => task.deps.map((dep) => edge(dep, task)));
  return svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, class: columns.size > 6 ? "graph" : "graph fitted" }, edges, run.tasks.map(box));
}

// What is only expected is drawn in outline.
function gantt(run) {
  const now = Date.parse(run.now);
  const spans = run.tasks.map((task) => [Date.parse(task.start), task.end ? Date.parse(task.end) : task.startedAt ? now : NaN]);
  const moments = spans.flat().filter(Number.isFinite);
  const [first, last] = [Math.min(...moments), Math.max(...moments)];
  const x = (time) => CHART.labels + ((time - first) / (last - first || 1)) * CHART.width;
  const bar = (from, to, style) => svg("rect", { x: x(from), y: 5, width: Math.max(x(to) - x(from), 2), height: 15, rx: 3, class: style });
  const row = (task, index) => {
    const [start, end] = spans[index];
    const figures = [task.finishedAt && duration((end - start) / 1000), dollars(task.costUSD)].filter(Boolean);
    return svg(
      "g",
      { transform: `translate(0 ${index * CHART.row})`, class: toneOf(task.state) },
      svg("text", { y: 17, class: "name" }, short(task.id, 15)),
      Number.isFinite(start + end) && [
        !task.finishedAt && bar(start, end, "expected"),
        task.startedAt && bar(start, task.finishedAt ? end : now, "done"),
      ],
      svg("text", { x: CHART.labels + CHART.width + 10, y: 17 }, figures.join(", ")),
    );
  };
  const [width, height] = [CHART.labels + CHART.width + 130, run.tasks.length * CHART.row];
  return svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, class: "gantt" }, run.tasks.map(row));
}

function work(task) {
  const verdict = task.score >= 0.7 ? "Accepted" : task.score >= 0.4 ? "Revise" : "Rejected";
  const texts = (entries) => entries.map(([title, text]) => [h("h4", {}, title), h("pre", {}, text)]);
  return h(
    "article",
    {},
    h("h3", {}, task.title, " ", h("span", { class: "quiet" }, dollars(task.costUSD || null)), " ", task.score != null && badge(`${verdict} ${task.score}`, toneOf(verdict))),
    task.feedback && h("blockquote", {}, task.feedback),
    h(
      "div",
      { class: "grid" },
      h("div", {}, texts(task.prompt.map((message) => [message.role, message.text]))),
      h("div", {}, texts(Object.entries(task.outputs))),
    ),
  );
}

export function runPage(run, address, chosen, agent) {
  const figures = [dollars(run.costUSD), run.tokens && `${run.tokens.toLocaleString()} tokens`, run.eta && `ETA ${moment(run.eta)}`];
  return [
    h("h1", {}, run.name, " ", badge(run.phase)),
    remark([...figures.filter(Boolean), run.message].join(" · ")),
    run.tasks.length > 0 && h("div", { class: "grid" }, card("Graph", graph(run, address, chosen)), card("Timeline", gantt(run))),
    agent
      ? card(chosen, agent.tasks.length ? agent.tasks.map(work) : remark("No reply yet."), agent.more > 0 && remark(`And ${agent.more} more.`))
      : remark("Choose an agent for its prompt, output and verdict."),
  ];
}
