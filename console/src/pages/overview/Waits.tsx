import { usePage } from "../../address";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import { Loaded } from "../../components/Loaded";
import { Pager } from "../../components/Pager";
import { Section } from "../../components/Section";
import { useNamespace } from "../../shell/scope";
import { WaitingList } from "../run/WaitingList";

export function Waits() {
  const namespace = useNamespace();
  const page = usePage("waitingPage", 5);
  const read = () => api.GET("/api/v1/console/waiting", { params: { query: { namespace, ...page.range } } });
  const query = useRead(["waiting", namespace], read, { view: page.range });
  return (
    <Section title="Waiting for an answer" flush>
      <Loaded query={query}>
        {({ items, total }) => (
          <div>
            <WaitingList waiting={items} />
            <Pager page={page} total={total} />
          </div>
        )}
      </Loaded>
    </Section>
  );
}
