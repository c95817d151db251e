import type { Kind } from "./api/types";

interface KindInfo {
  title: string;
  /** Its part of an address. */
  path: string;
  group: "Work" | "Models and money" | "Policy" | "Delivery";
  isNamespaced: boolean;
}

export const KINDS: Record<Kind, KindInfo> = {
  SwarmRun: { title: "Runs", path: "runs", group: "Work", isNamespaced: true },
  Swarm: { title: "Swarms", path: "swarms", group: "Work", isNamespaced: true },
  Mutation: { title: "Mutations", path: "mutations", group: "Work", isNamespaced: true },
  Repository: { title: "Repositories", path: "repositories", group: "Work", isNamespaced: true },
  Tool: { title: "Tools", path: "tools", group: "Work", isNamespaced: true },
  Skill: { title: "Skills", path: "skills", group: "Work", isNamespaced: true },
  VirtualKey: { title: "Virtual keys", path: "virtualkeys", group: "Models and money", isNamespaced: true },
  ModelRoute: { title: "Model routes", path: "modelroutes", group: "Models and money", isNamespaced: false },
  Alert: { title: "Alerts", path: "alerts", group: "Models and money", isNamespaced: true },
  SecurityGate: { title: "Security gates", path: "securitygates", group: "Policy", isNamespaced: false },
  Sandbox: { title: "Sandboxes", path: "sandboxes", group: "Policy", isNamespaced: false },
  GitSource: { title: "Git sources", path: "gitsources", group: "Delivery", isNamespaced: false },
  Fleet: { title: "Fleets", path: "fleets", group: "Delivery", isNamespaced: false },
  FleetNode: { title: "Fleet nodes", path: "fleetnodes", group: "Delivery", isNamespaced: false },
};

export const KIND_NAMES = Object.keys(KINDS) as Kind[];
