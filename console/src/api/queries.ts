import { QueryClient, useQuery } from "@tanstack/react-query";
import { bodyOf, withFreshReads } from "./client";

export const queryClient = new QueryClient({
  defaultOptions: {
    // Nothing is kept of a page that is left, so that Back never shows what was true earlier.
    // The browser may call itself offline while a server on loopback answers.
    queries: { retry: false, gcTime: 0, networkMode: "always" },
    mutations: { networkMode: "always" },
  },
});

export interface Meta extends Record<string, unknown> {
  /** It changes only with this run, given as namespace/name. */
  run?: string;
  /** No change of a run affects it. */
  isFixed?: boolean;
}

const SHARED_LISTS_MS = 6000;
let lastRead: number | undefined;

/** Reads again what may have changed with these runs, or everything. */
export async function readAgain(runs?: Set<string>): Promise<void> {
  const predicate = ({ meta }: { meta?: Meta }) => !runs || (meta?.run ? runs.has(meta.run) : !meta?.isFixed);
  // An answer that is on its way may be from before the change.
  await queryClient.refetchQueries({ predicate, fetchStatus: "fetching" }, { cancelRefetch: false });
  await queryClient.invalidateQueries({ predicate });

  // The server shares its lists of other kinds for a few seconds, so those may still lack the change.
  const isUntied = ({ meta }: { meta?: Meta }) => !meta?.run && !meta?.isFixed;
  clearTimeout(lastRead);
  lastRead = setTimeout(() => queryClient.invalidateQueries({ predicate: isUntied }), SHARED_LISTS_MS);
}

/** After a person has acted or asked. */
export function refresh(): Promise<void> {
  return withFreshReads(() => readAgain());
}

interface Options extends Meta {
  /** A page or a filter. While another one loads, the last one stays, and with it the focus and the scroll. */
  view?: unknown;
}

export function useRead<T>(key: unknown[], read: () => Promise<{ data?: T }>, { view, ...meta }: Options = {}) {
  const subject = JSON.stringify(key);
  return useQuery<T>({
    queryKey: [subject, view],
    queryFn: () => bodyOf(read()),
    placeholderData: (last, lastQuery) => (lastQuery?.queryKey[0] === subject ? (last as never) : undefined),
    meta,
  });
}
