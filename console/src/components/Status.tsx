import {
  IconAlertTriangle,
  IconCircleCheck,
  IconCircleMinus,
  IconCircleX,
  IconHandStop,
  IconProgress,
} from "@tabler/icons-react";
import type { ReactNode } from "react";
import type { Level } from "../api/types";

export const LEVELS = {
  failed: { title: "Failed", Icon: IconCircleX },
  waiting: { title: "Needs a person", Icon: IconHandStop },
  warning: { title: "Warning", Icon: IconAlertTriangle },
  progressing: { title: "In progress", Icon: IconProgress },
  inactive: { title: "Inactive", Icon: IconCircleMinus },
  ok: { title: "Well", Icon: IconCircleCheck },
} satisfies Record<Level, unknown>;

export function LevelIcon({ level, size = 15 }: { level: Level; size?: number }) {
  const { Icon } = LEVELS[level];
  return <Icon className="level-icon" data-level={level} size={size} aria-hidden />;
}

/** A word and a shape as well as a colour, which not everyone can tell apart. */
export function Status({ level, children }: { level: Level; children: ReactNode }) {
  return (
    <span className="status" data-level={level}>
      <LevelIcon level={level} />
      {children}
    </span>
  );
}
