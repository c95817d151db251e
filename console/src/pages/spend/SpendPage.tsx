import { NativeSelect } from "@mantine/core";
import { useAddress, usePage } from "../../address";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Allowance } from "../../api/types";
import { Allowances } from "../../components/Allowances";
import { PageHeader } from "../../components/PageHeader";
import { Pager } from "../../components/Pager";
import { SearchBox } from "../../components/SearchBox";
import { Empty, Section } from "../../components/Section";
import { Refresh, Snapshot } from "../../components/Snapshot";
import { useNamespace } from "../../shell/scope";
import { Burn } from "./Burn";
import { History } from "./History";

const titleOf = ({ kind, namespace, name }: Allowance) =>
  kind === "quota" ? `Quota of ${namespace}` : `${namespace}/${name}`;

export function SpendPage() {
  const namespace = useNamespace();
  const read = () => api.GET("/api/v1/console/allowances", { params: { query: { namespace } } });
  const query = useRead(["allowances", namespace], read);
  return (
    <>
      <PageHeader title="Spend">
        <Refresh query={query} />
      </PageHeader>
      <Snapshot query={query}>
        {(allowances) => (
          <>
            <Limits allowances={allowances} />
            <div className="columns">
              <History />
              <AgainstLimit allowances={allowances} />
            </div>
          </>
        )}
      </Snapshot>
    </>
  );
}

function Limits({ allowances }: { allowances: Allowance[] }) {
  const { params, change } = useAddress();
  const page = usePage("page", 8);
  const search = params.q ?? "";
  const found = allowances.filter((each) => titleOf(each).toLowerCase().includes(search.toLowerCase()));
  const box = <SearchBox label="Search budgets" value={search} onChange={(q) => change({ q, page: null })} />;
  return (
    <Section title="Budgets and quotas" aside={box} flush>
      {found.length === 0 && <Empty>There are none.</Empty>}
      {found.length > 0 && (
        <Allowances allowances={found.slice(page.range.offset, page.range.offset + page.range.limit)} />
      )}
      <Pager page={page} total={found.length} />
    </Section>
  );
}

function AgainstLimit({ allowances }: { allowances: Allowance[] }) {
  const { params, change } = useAddress();
  const dearest = allowances.toSorted((a, b) => b.spentUSD - a.spentUSD)[0];
  const chosen = allowances.find((each) => titleOf(each) === params.limit) ?? dearest;
  if (!chosen) return null;
  const picker = (
    <NativeSelect
      size="xs"
      aria-label="Budget or quota"
      value={titleOf(chosen)}
      data={allowances.map(titleOf)}
      onChange={({ target }) => change({ limit: target.value })}
    />
  );
  return (
    <Section title="Against the limit" aside={picker}>
      <Burn allowance={chosen} />
    </Section>
  );
}
