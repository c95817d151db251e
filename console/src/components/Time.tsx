import { useSyncExternalStore } from "react";
import { relativeTime } from "../format";

function everySecond(onTick: () => void): () => void {
  const timer = setInterval(onTick, 1000);
  return () => clearInterval(timer);
}

/** Renders again only when the value that is worked out from the time has changed. */
export function useClock<T extends string | number>(valueAt: (now: number) => T): T {
  return useSyncExternalStore(everySecond, () => valueAt(Math.ceil(Date.now() / 1000) * 1000));
}

export function Time({ at }: { at: string }) {
  const text = useClock((now) => relativeTime(Date.parse(at), now));
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {text}
    </time>
  );
}
