import { useWindowEvent } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { api, bodyOf, renewSession, SIGNED_OUT } from "../api/client";

async function readSession() {
  const session = await bodyOf(api.GET("/auth/session"));
  const isRenewed = !session.user && session.methods.includes("oidc") && (await renewSession());
  return isRenewed ? bodyOf(api.GET("/auth/session")) : session;
}

export type Session = Awaited<ReturnType<typeof readSession>>;

export function useSession() {
  const query = useQuery({ queryKey: ["session"], queryFn: readSession, meta: { isFixed: true } });
  useWindowEvent(SIGNED_OUT, () => query.refetch({ cancelRefetch: false }));
  return query;
}
