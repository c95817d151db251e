import { Button, Group } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { memo, useLayoutEffect, useRef, useState } from "react";
import { api, bodyOf } from "../../api/client";
import { queryClient } from "../../api/queries";
import type { TranscriptEntry } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { RUN } from "./paths";

const WHILE_GROWING_MS = 1500;
const SHOWN_AT_ONCE = 300;

type Path = Record<"namespace" | "name" | "agent" | "item", string>;

interface SoFar {
  entries: TranscriptEntry[];
  cursor: string;
}

async function readOn(path: Path, { entries, cursor }: SoFar, signal: AbortSignal): Promise<SoFar> {
  const params = { path, query: { after: cursor } };
  const next = await bodyOf(api.GET(`${RUN}/agents/{agent}/items/{item}/transcript`, { params, signal }));
  const soFar = { entries: next.isReset ? next.entries : [...entries, ...next.entries], cursor: next.cursor };
  return next.hasMore ? readOn(path, soFar, signal) : soFar;
}

export function Transcript({ path, isGrowing }: { path: Path; isGrowing: boolean }) {
  const queryKey = ["transcript", path];
  const query = useQuery({
    queryKey,
    queryFn: ({ signal }) => readOn(path, queryClient.getQueryData(queryKey) ?? { entries: [], cursor: "" }, signal),
    // A coding agent writes without changing its run, so the stream does not tell of it.
    refetchInterval: isGrowing && WHILE_GROWING_MS,
    meta: { run: `${path.namespace}/${path.name}` },
  });
  return (
    <Loaded query={query}>
      {({ entries }) =>
        entries.length > 0 ? (
          <Entries entries={entries} isGrowing={isGrowing} />
        ) : (
          isGrowing && <p className="quiet">It is at work, and has written nothing yet.</p>
        )
      }
    </Loaded>
  );
}

function Entries({ entries, isGrowing }: { entries: TranscriptEntry[]; isGrowing: boolean }) {
  const frame = useRef<HTMLDivElement>(null);
  const follows = useRef(isGrowing);
  const [hidden, setHidden] = useState(Math.max(0, entries.length - SHOWN_AT_ONCE));
  useLayoutEffect(() => {
    const isSelecting = getSelection()?.isCollapsed === false;
    if (follows.current && !isSelecting) frame.current?.scrollTo(0, frame.current.scrollHeight);
  }, [entries.length]);
  const hasAttempts = entries.some((entry) => entry.attempt !== entries[0]?.attempt);
  return (
    <>
      <Group justify="space-between">
        <h3>Transcript</h3>
        {hidden > 0 && (
          <Button variant="default" size="compact-xs" onClick={() => setHidden(Math.max(0, hidden - SHOWN_AT_ONCE))}>
            Show earlier entries ({hidden})
          </Button>
        )}
      </Group>
      <div
        ref={frame}
        className="transcript"
        role="log"
        aria-label="Transcript"
        tabIndex={0}
        onScroll={({ currentTarget: box }) =>
          (follows.current = box.scrollHeight - box.scrollTop - box.clientHeight < 8)
        }
      >
        <ol className="entries">
          {entries.slice(hidden).map((entry) => (
            <Entry key={entry.id} entry={entry} hasAttempts={hasAttempts} />
          ))}
        </ol>
      </div>
    </>
  );
}

const Entry = memo(function Entry({ entry, hasAttempts }: { entry: TranscriptEntry; hasAttempts: boolean }) {
  return (
    <li data-kind={entry.kind} data-error={entry.isError || undefined}>
      <Group justify="space-between" gap={4} fz="xs">
        <strong>{entry.heading}</strong>
        <span className="quiet">
          {hasAttempts && `${entry.attempt} · `}
          {new Date(entry.at).toLocaleTimeString()}
        </span>
      </Group>
      {entry.text && <pre>{entry.text}</pre>}
      {entry.isCut && <p className="quiet">omc swarm logs has the rest.</p>}
    </li>
  );
});
