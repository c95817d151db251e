import { IconLogout } from "@tabler/icons-react";
import { useLocalStorage } from "@mantine/hooks";
import { useEffect } from "react";
import { Action } from "../actions/Action";
import { useAddress } from "../address";
import { api } from "../api/client";
import { useLiveUpdates } from "../api/live";
import { Loaded } from "../components/Loaded";
import { Notice } from "../components/Notice";
import { PageHeader } from "../components/PageHeader";
import { KINDS } from "../kinds";
import { Layout } from "./Layout";
import { NamespacePicker } from "./NamespacePicker";
import { Pages } from "./Pages";
import { NamespaceContext, useAccess } from "./scope";
import { type Session, useSession } from "./session";
import { SignIn } from "./SignIn";

export function App() {
  const query = useSession();
  const session = query.data;
  if (!session) return <Loaded query={query}>{() => null}</Loaded>;
  if (!session.user && session.methods.length > 0) return <SignIn session={session} />;
  return <Console key={session.user} session={session} />;
}

function Console({ session }: { session: Session }) {
  const { path } = useAddress();
  const access = useAccess("");
  const key = `namespace of ${session.user}`;
  const [chosen, choose] = useLocalStorage({ key, defaultValue: "", getInitialValueInEffect: false, sync: false });
  const [, list, first, second] = path.split("/");
  const addressed = second ? first : undefined;
  const isConfined = access.data?.allNamespaces === false;
  const own = isConfined ? addressed || session.homeNamespace || access.data?.namespaces[0]?.name : "";
  const namespace = session.namespace || (chosen && (addressed ?? chosen)) || own || "";
  const canShow = namespace !== "" || access.data?.allNamespaces === true;
  const connection = useLiveUpdates(canShow ? namespace : null);

  // Someone who is not a ServiceAccount has no home, and would lose a link's namespace on the next page.
  const isFirstKnown = isConfined && !chosen && !session.homeNamespace && !access.data?.namespaces.length;
  useEffect(() => {
    if (isFirstKnown && addressed) choose(addressed);
  }, [isFirstKnown, addressed, choose]);

  function pick(name: string) {
    choose(name);
    if (addressed && Object.values(KINDS).some((kind) => kind.path === list)) location.assign(`#/${list}`);
  }

  return (
    <NamespaceContext value={namespace}>
      <Layout
        connection={connection}
        picker={session.namespace ? <span>{namespace}</span> : access.data && <NamespacePicker onChange={pick} />}
        account={session.methods.length > 0 && <Account user={session.user} />}
      >
        {canShow ? <Pages key={namespace} /> : <Loaded query={access}>{() => <NoNamespace />}</Loaded>}
      </Layout>
    </NamespaceContext>
  );
}

function NoNamespace() {
  return (
    <>
      <PageHeader title="Choose a namespace" />
      <Notice level="inactive">You may not list all namespaces. Type the name of your own at the top.</Notice>
    </>
  );
}

function Account({ user }: { user: Session["user"] }) {
  async function signOut() {
    await api.POST("/auth/logout");
    location.reload();
  }
  return (
    <>
      <span className="user wide-only">{user}</span>
      <Action label="Sign out" icon={<IconLogout size={15} />} title="Sign out" act={signOut}>
        You are signed in as {user}.
      </Action>
    </>
  );
}
