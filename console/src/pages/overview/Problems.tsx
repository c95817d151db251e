import { Group } from "@mantine/core";
import type { Overview } from "../../api/types";
import { HealthBadge } from "../../components/Health";
import { ObjectLink } from "../../components/ObjectLink";
import { Empty, Section } from "../../components/Section";
import { TextBlock } from "../../components/TextBlock";
import { Message } from "../../components/Value";

export function Problems({ problems: { items, total } }: { problems: Overview["problems"] }) {
  return (
    <Section title="Need attention" flush>
      <ul className="entries">
        {items.map((row) => (
          <li key={`${row.kind}/${row.namespace}/${row.name}`}>
            <Group gap="xs">
              <span className="quiet">{row.kind}</span>
              <ObjectLink {...row} />
              <HealthBadge health={row.health} />
            </Group>
            <p>
              <Message text={row.health.message} />
            </p>
            {row.health.command && <TextBlock title="Run this in a terminal" text={row.health.command} />}
          </li>
        ))}
      </ul>
      {total > items.length && <Empty>The lists of their kinds have {total - items.length} more.</Empty>}
    </Section>
  );
}
