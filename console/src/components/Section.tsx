import { Group, Paper, Title } from "@mantine/core";
import { type ReactNode, useId } from "react";

interface Props {
  title: string;
  aside?: ReactNode;
  /** For a table or a list, which reaches the edges. */
  flush?: boolean;
  children: ReactNode;
}

export function Section({ title, aside, flush, children }: Props) {
  const id = useId();
  return (
    <Paper component="section" className="section" aria-labelledby={id} withBorder>
      <Group className="section-head" justify="space-between" gap="xs">
        <Title order={2} id={id}>
          {title}
        </Title>
        {aside}
      </Group>
      <div className={flush ? undefined : "section-body"}>{children}</div>
    </Paper>
  );
}

export function Empty({ children }: { children: ReactNode }) {
  return <p className="empty">{children}</p>;
}
