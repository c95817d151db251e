import { Button, Loader } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import { Notice } from "./Notice";
import { Message } from "./Value";

const FINAL: Record<number, string> = { 403: "Not allowed", 404: "Not found" };

interface Props<T> {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}

/** What could not be read again stays in view, marked as out of date, unless it is gone or forbidden. */
export function Loaded<T>({ query: { data, error, refetch }, children }: Props<T>) {
  const final = error instanceof ApiError ? FINAL[error.status] : undefined;
  const title = final ?? (data === undefined ? "This could not be read" : "This is out of date");
  return (
    <div className="loaded" data-stale={error ? true : undefined}>
      {error && (
        <Notice level={final ? "inactive" : "failed"} title={title} role="alert">
          <Message text={error.message} />{" "}
          {!final && (
            <Button variant="default" size="compact-xs" onClick={() => refetch()}>
              Try again
            </Button>
          )}
        </Notice>
      )}
      {data === undefined && !error && <Loader size="sm" m="md" role="status" aria-label="Loading" />}
      {data !== undefined && !final && children(data)}
    </div>
  );
}
