import { Graph, layout } from "@dagrejs/dagre";

export const NODE = { width: 164, height: 68 };

interface Point {
  x: number;
  y: number;
}

export function layOut(deps: [id: string, deps: string[]][]) {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 14, ranksep: 40, edgesep: 12 });
  // Numbers, because dagre keeps nodes in plain objects, and an agent may be named constructor.
  const keys = new Map(deps.map(([id], index) => [id, String(index)]));
  const key = (id: string) => keys.get(id)!;
  const links = deps.flatMap(([to, sources]) => sources.map((from) => ({ from, to })));
  for (const [id] of deps) graph.setNode(key(id), { ...NODE });
  for (const { from, to } of links) graph.setEdge(key(from), key(to), {});
  layout(graph);

  const centre = (id: string): Point => graph.node(key(id));
  const side = (id: string, sign: number): Point => {
    const { x, y } = centre(id);
    return { x: x + (sign * NODE.width) / 2, y };
  };
  return {
    size: { width: graph.graph().width, height: graph.graph().height },
    corner: (id: string) => ({ left: centre(id).x - NODE.width / 2, top: centre(id).y - NODE.height / 2 }),
    edges: links.map(({ from, to }) => {
      const bends: Point[] = graph.edge(key(from), key(to)).points.slice(1, -1);
      const points = [side(from, 1), ...(bends.length > 1 ? bends : []), side(to, -1)];
      return { from, to, path: curve(points) };
    }),
  };
}

function curve(points: Point[]): string {
  const steps = points.map(({ x, y }, index) => {
    const last = points[index - 1];
    if (!last) return `M${x},${y}`;
    const middle = (last.x + x) / 2;
    return `C${middle},${last.y} ${middle},${y} ${x},${y}`;
  });
  return steps.join(" ");
}
