/** Addresses are in the fragment, so that one build works at / and under any secret path. */

import { useSyncExternalStore } from "react";
import type { Kind } from "./api/types";
import { KINDS } from "./kinds";

type Params = Record<string, string | number | null | undefined>;

export interface Named {
  namespace: string;
  name: string;
}

export function address(path: string, params: Params = {}): string {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return `#${path}${query && "?"}${query}`;
}

export function listAddress(kind: Kind, params?: Params): string {
  return address(`/${KINDS[kind].path}`, params);
}

export function objectAddress(kind: Kind, { namespace, name }: Named, params?: Params): string {
  const parts = [KINDS[kind].path, namespace, name].filter(Boolean);
  return address(`/${parts.map(encodeURIComponent).join("/")}`, params);
}

export function runAddress(namespace: string, name: string, params?: Params): string {
  return objectAddress("SwarmRun", { namespace, name }, params);
}

function currentAddress(): string {
  // Links of the form #namespace/run/agent are in bookmarks and chats.
  const [namespace, run, agent] = location.hash.slice(1).split("/");
  return namespace && run ? runAddress(namespace, run, { agent }) : location.hash;
}

function subscribe(onChange: () => void): () => void {
  addEventListener("hashchange", onChange);
  return () => removeEventListener("hashchange", onChange);
}

export function useAddress() {
  const [path, query] = useSyncExternalStore(subscribe, currentAddress).slice(1).split("?");
  const params = Object.fromEntries(new URLSearchParams(query));
  const changed = (changes: Params) => address(path || "/", { ...params, ...changes });
  return {
    path: path || "/",
    params,
    /** This address with other parameters. */
    changed,
    /** Without an entry in the history, so that Back leaves the page. */
    change: (changes: Params) => location.replace(changed(changes)),
  };
}

/** For wouter's Router. Its own hook would put the parameters before the fragment. */
export function usePath(): [string, (to: string) => void] {
  return [useAddress().path, (to) => location.assign(`#${to}`)];
}

export function usePage(param: string, size: number) {
  const { params, change } = useAddress();
  const number = Math.max(1, Math.floor(Number(params[param])) || 1);
  const go = (to: number) => change({ [param]: to > 1 ? to : null });
  return { number, go, range: { offset: (number - 1) * size, limit: size } };
}
