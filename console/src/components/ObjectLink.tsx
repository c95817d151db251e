import { type Named, objectAddress } from "../address";
import type { Kind } from "../api/types";
import { useNamespace } from "../shell/scope";

export function ObjectLink({ kind, namespace, name }: Named & { kind: Kind }) {
  const isElsewhere = useNamespace() !== namespace && namespace;
  return (
    <a className="name" href={objectAddress(kind, { namespace, name })}>
      {isElsewhere && <span className="quiet">{namespace}/</span>}
      {name}
    </a>
  );
}
