/** The namespace that is shown, and what the user may do in one. */

import { createContext, useContext } from "react";
import { api } from "../api/client";
import { useRead } from "../api/queries";

/** Empty for all. */
export const NamespaceContext = createContext("");

export function useNamespace(): string {
  return useContext(NamespaceContext);
}

export function useAccess(namespace: string) {
  const read = () => api.GET("/api/v1/console/access", { params: { query: { namespace } } });
  return useRead(["access", namespace], read, { isFixed: true });
}

/** Only to leave out buttons. The API server decides. */
export function useRights(namespace: string) {
  const access = useAccess(namespace).data;
  const can = access?.namespaces.find((each) => each.name === namespace)?.can;
  return { start: can?.start ?? false, change: can?.change ?? false, pause: access?.canPause ?? false };
}
