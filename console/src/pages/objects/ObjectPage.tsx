import { Paper } from "@mantine/core";
import { stringify } from "yaml";
import { StartRun } from "../../actions/StartRun";
import { listAddress, type Named } from "../../address";
import { api } from "../../api/client";
import { useRead } from "../../api/queries";
import type { Kind, ObjectDetail } from "../../api/types";
import { Allowances } from "../../components/Allowances";
import { Conditions } from "../../components/Conditions";
import { Diff } from "../../components/Diff";
import { Facts } from "../../components/Facts";
import { HealthBadge, HealthNotice } from "../../components/Health";
import { PageHeader } from "../../components/PageHeader";
import { Section } from "../../components/Section";
import { Refresh, Snapshot } from "../../components/Snapshot";
import { TextBlock } from "../../components/TextBlock";
import { Time } from "../../components/Time";
import { Value } from "../../components/Value";
import { KINDS } from "../../kinds";
import { useNamespace } from "../../shell/scope";
import { Burn } from "../spend/Burn";
import { MutationReport } from "./MutationReport";
import { SwarmRuns } from "./SwarmRuns";

export function ObjectPage({ kind, namespace, name }: Named & { kind: Kind }) {
  const shown = useNamespace();
  const params = { path: { kind, name }, query: { namespace: namespace || shown } };
  const query = useRead(["object", params], () => api.GET("/api/v1/console/objects/{kind}/{name}", { params }));
  const object = query.error ? undefined : query.data;
  return (
    <>
      <PageHeader title={name} trail={[{ title: KINDS[kind].title, href: listAddress(kind) }]}>
        <Refresh query={query} />
        {object?.kind === "Swarm" && <StartRun swarm={object} />}
      </PageHeader>
      <Snapshot query={query}>{(found) => <Contents object={found} />}</Snapshot>
    </>
  );
}

const yaml = (value: unknown) => stringify(value, { sortMapEntries: true, lineWidth: 0 });

function Contents({ object }: { object: ObjectDetail }) {
  const { conditions: _, ...status } = object.status;
  const budget = object.allowances.find((each) => each.kind === "budget");
  const facts = object.facts.filter((fact) => fact.value).map(({ name, value }) => [name, <Value text={value} />]);
  return (
    <>
      <Paper withBorder p="md">
        <Facts
          facts={{
            State: <HealthBadge health={object.health} />,
            Namespace: object.namespace,
            ...Object.fromEntries(facts),
            Created: object.createdAt && <Time at={object.createdAt} />,
          }}
        />
      </Paper>
      <HealthNotice health={object.health} />
      {object.specInForce && (
        <Section title="Not in force">
          <Diff
            title="From the signed spec, which counts, to the one that is applied"
            before={yaml(object.specInForce)}
            after={yaml(object.spec)}
            by="line"
          />
        </Section>
      )}
      {budget && (
        <Section title="Budget" aside={<a href="#/spend">All spend</a>} flush>
          <Allowances allowances={object.allowances} />
          <div className="section-body">
            <Burn allowance={budget} />
          </div>
        </Section>
      )}
      {object.kind === "Swarm" && <SwarmRuns swarm={object} />}
      {object.kind === "Mutation" && <MutationReport mutation={object} />}
      <Conditions conditions={object.conditions} />
      <Section title="Manifest">
        <div className="columns">
          <TextBlock title="spec" text={yaml(object.spec)} />
          <TextBlock title="status" text={yaml(status)} />
        </div>
      </Section>
    </>
  );
}
