import { NavLink } from "@mantine/core";
import { useAddress } from "../address";
import { KINDS } from "../kinds";

const GROUPS = Map.groupBy(Object.values(KINDS), (kind) => kind.group);

export function Navigation({ onChoose }: { onChoose?: () => void }) {
  const current = useAddress().path.split("/")[1];
  const link = ({ title, path }: { title: string; path: string }) => (
    <NavLink
      key={path}
      href={`#/${path}`}
      label={title}
      aria-current={path === current ? "page" : undefined}
      onClick={onChoose}
    />
  );
  return (
    <nav aria-label="Pages" className="navigation">
      {link({ title: "Overview", path: "" })}
      {link({ title: "Spend", path: "spend" })}
      {link({ title: "Results", path: "results" })}
      {[...GROUPS].map(([group, kinds]) => (
        <div key={group} role="group" aria-label={group}>
          <p aria-hidden>{group}</p>
          {kinds.map(link)}
        </div>
      ))}
    </nav>
  );
}
