import createClient from "openapi-fetch";
import type { paths } from "./schema";

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    /** What is wrong with each, by its path in the request. */
    readonly fields: Record<string, string> = {},
  ) {
    super(message);
  }
}

export const SIGNED_OUT = "godotz:signed-out";

const BASE = new URL(".", location.href).href;

let renewal: Promise<boolean> | undefined;

/** One at a time in all tabs, because a refresh token works only once. */
export function renewSession(): Promise<boolean> {
  const post = async () => (await fetch(`${BASE}auth/refresh`, { method: "POST" })).ok;
  const inTurn = async () => (navigator.locks ? await navigator.locks.request("godotz:refresh", post) : post());
  renewal ??= inTurn().finally(() => (renewal = undefined));
  return renewal;
}

let freshReads = 0;

/** Meanwhile the server is asked to read from the cluster, and not from the lists that it shares between pages. */
export async function withFreshReads(read: () => Promise<void>): Promise<void> {
  freshReads++;
  await read().finally(() => freshReads--);
}

async function send(request: Request): Promise<Response> {
  if (freshReads > 0) request.headers.set("Cache-Control", "no-cache");
  const response = await fetch(request.clone());
  if (response.status !== 401 || request.url.startsWith(`${BASE}auth/`)) return response;
  if (await renewSession()) return fetch(request);
  dispatchEvent(new Event(SIGNED_OUT));
  return response;
}

async function sendOrThrow(request: Request): Promise<Response> {
  const response = await send(request).catch(() => {
    throw new ApiError(0, "The server does not answer.");
  });
  if (response.ok) return response;
  // A proxy's error is not JSON.
  const body = await response.json().catch(() => ({}));
  const fields: { field: string; message: string }[] = body.fields ?? [];
  throw new ApiError(
    response.status,
    body.message ?? `The server answered with status ${response.status}.`,
    Object.fromEntries(fields.map((each) => [each.field, each.message])),
  );
}

export const api = createClient<paths>({ baseUrl: BASE, fetch: sendOrThrow });

/** An error has been thrown by now, so there is a body. */
export async function bodyOf<T>(answer: Promise<{ data?: T }>): Promise<T> {
  return (await answer).data as T;
}
