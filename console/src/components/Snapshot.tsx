import { Button } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { IconRefresh } from "@tabler/icons-react";
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { refresh } from "../api/queries";
import { Loaded } from "./Loaded";
import { Time, useClock } from "./Time";

const TRUSTED_MS = 5 * 60_000;

interface Props<T> {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}

/** Only runs are watched. What tells of other kinds says when it was read, and stops being green as it ages. */
export function Snapshot<T>({ query, children }: Props<T>) {
  const isOld = useClock((now) => Number(now - query.dataUpdatedAt > TRUSTED_MS));
  useWindowEvent("focus", () => query.refetch({ cancelRefetch: false }));
  useWindowEvent("pointermove", () => isOld && !query.error && query.refetch({ cancelRefetch: false }));
  return (
    <div className="stack" data-stale={(isOld && !query.isPlaceholderData) || undefined}>
      <Loaded query={query}>{children}</Loaded>
    </div>
  );
}

export function Refresh({ query }: { query: UseQueryResult }) {
  return (
    <>
      {query.dataUpdatedAt > 0 && (
        <span className="quiet">
          Read <Time at={new Date(query.dataUpdatedAt).toISOString()} />
        </span>
      )}
      <Button variant="default" size="xs" leftSection={<IconRefresh size={15} />} onClick={refresh}>
        Refresh
      </Button>
    </>
  );
}
