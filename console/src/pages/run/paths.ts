import type { Named } from "../../address";

export const RUN = "/api/v1/console/namespaces/{namespace}/runs/{name}";

/** The parameters of a route below RUN, and the option that ties its answer to that run's changes. */
export function ofRun({ namespace, name }: Named) {
  return { path: { namespace, name }, run: `${namespace}/${name}` };
}
