import { Button, Divider, Group, Paper, PasswordInput, Stack, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api } from "../api/client";
import { queryClient } from "../api/queries";
import { Notice } from "../components/Notice";
import logo from "./logo.svg";
import type { Session } from "./session";

export function SignIn({ session }: { session: Session }) {
  useDocumentTitle("Sign in · godotz");
  const [token, setToken] = useState("");
  const signIn = useMutation({
    mutationFn: () => api.POST("/auth/token", { body: { token: token.trim() } }),
    onSuccess: () => {
      // The issuer's last error would show again after signing out.
      history.replaceState(null, "", location.pathname + location.hash);
      return queryClient.invalidateQueries();
    },
  });
  const failure = signIn.error?.message ?? new URLSearchParams(location.search).get("signInError");
  const [hasOidc, hasToken] = [session.methods.includes("oidc"), session.methods.includes("token")];
  return (
    <Paper component="main" className="sign-in" withBorder p="xl">
      <Stack>
        <Group gap="sm">
          <img src={logo} alt="" width={32} height={32} />
          <Title order={1}>Sign in to godotz</Title>
        </Group>
        {failure && (
          <Notice level="failed" title="You are not signed in" role="alert">
            {failure}
          </Notice>
        )}
        {hasOidc && (
          <Button component="a" href={`auth/login?next=${encodeURIComponent(location.hash || "#/")}`}>
            Sign in with single sign-on
          </Button>
        )}
        {hasOidc && hasToken && <Divider label="or" />}
        {hasToken && (
          <form
            onSubmit={(event) => {
              event.preventDefault();
              signIn.mutate();
            }}
          >
            <PasswordInput
              label="Kubernetes token"
              description="Such as the one that kubectl create token prints."
              autoComplete="off"
              required
              value={token}
              onChange={({ target }) => setToken(target.value)}
            />
            <Button type="submit" mt="md" fullWidth variant={hasOidc ? "default" : "filled"} loading={signIn.isPending}>
              Sign in
            </Button>
          </form>
        )}
      </Stack>
    </Paper>
  );
}
