import type { ReactNode } from "react";
import type { Level } from "../api/types";
import { LevelIcon } from "./Status";

interface Props {
  level: Level;
  title?: string;
  role?: "alert";
  children?: ReactNode;
}

export function Notice({ level, title, role, children }: Props) {
  return (
    <div className="notice" data-level={level} role={role}>
      <LevelIcon level={level} size={18} />
      <div>
        {title && <strong>{title}</strong>}
        {children && <div>{children}</div>}
      </div>
    </div>
  );
}
