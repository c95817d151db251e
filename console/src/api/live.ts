import { useDocumentVisibility } from "@mantine/hooks";
import { createParser } from "eventsource-parser";
import { useEffect, useState } from "react";
import type { Named } from "../address";
import { ApiError, api, bodyOf } from "./client";
import { readAgain } from "./queries";

/** It is off for a user who may not watch runs. */
export type Connection = "connecting" | "live" | "lost" | "off";

const BETWEEN_READS_MS = 700;
const LONGEST_RETRY_MS = 8000;
// The server sends a comment every 15 s. EventSource hides those, and so would not notice a dead connection.
const LONGEST_SILENCE_MS = 40_000;

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** A hidden tab gives up its stream, because a browser opens only six connections to a host. */
export function useLiveUpdates(namespace: string | null): Connection {
  const isVisible = useDocumentVisibility() === "visible" && !document.hidden;
  const [connection, setConnection] = useState<Connection>("connecting");
  useEffect(() => {
    setConnection(namespace === null ? "off" : "connecting");
    if (namespace === null || !isVisible) return;
    const stop = new AbortController();
    void follow(namespace, stop.signal, (state) => stop.signal.aborted || setConnection(state));
    return () => stop.abort();
  }, [namespace, isVisible]);
  return connection;
}

async function follow(namespace: string, stop: AbortSignal, report: (state: Connection) => void): Promise<void> {
  const onRuns = gathered();
  let failures = 0;
  while (!stop.aborted) {
    let isOpen = true;
    try {
      await listen(namespace, stop, async (event, data) => {
        if (event === "runs") {
          const { changed, deleted }: Record<"changed" | "deleted", Named[]> = JSON.parse(data);
          void onRuns([...changed, ...deleted]);
        } else if (event === "reset") {
          await readAgain();
          if (!isOpen) return;
          failures = 0;
          report("live");
        }
      });
    } catch (error) {
      if (error instanceof ApiError && error.status === 403) return report("off");
    }
    isOpen = false;
    // Another replica may take over at once, which is no loss.
    report(failures === 0 ? "connecting" : "lost");
    await sleep(Math.min(250 * 2 ** failures++, LONGEST_RETRY_MS));
  }
}

async function listen(namespace: string, stop: AbortSignal, onEvent: (event: string, data: string) => void) {
  const silence = new AbortController();
  const watchForSilence = () => setTimeout(() => silence.abort(), LONGEST_SILENCE_MS);
  let timer = watchForSilence();
  try {
    const params = { query: { namespace: namespace ? [namespace] : [] } };
    const signal = AbortSignal.any([stop, silence.signal]);
    const stream = await bodyOf(api.GET("/api/v1/changes", { params, signal, parseAs: "stream" }));
    const reader = stream!.pipeThrough(new TextDecoderStream()).getReader();
    const parser = createParser({ onEvent: ({ event = "", data }) => onEvent(event, data) });
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      clearTimeout(timer);
      timer = watchForSilence();
      parser.feed(chunk.value);
    }
  } finally {
    clearTimeout(timer);
  }
}

/** Changes that come during one read are gathered for the next. */
function gathered() {
  let waiting = new Set<string>();
  let isReading = false;
  return async (runs: Named[]) => {
    for (const run of runs) waiting.add(`${run.namespace}/${run.name}`);
    if (isReading) return;
    isReading = true;
    while (waiting.size > 0) {
      const changed = waiting;
      waiting = new Set();
      await readAgain(changed);
      await sleep(BETWEEN_READS_MS);
    }
    isReading = false;
  };
}
