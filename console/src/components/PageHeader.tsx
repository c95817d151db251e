import { Breadcrumbs, Group, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import type { ReactNode } from "react";

interface Props {
  title: string;
  trail?: { title: string; href: string }[];
  status?: ReactNode;
  /** Its buttons. */
  children?: ReactNode;
}

export function PageHeader({ title, trail, status, children }: Props) {
  useDocumentTitle(`${title} · godotz`);
  return (
    <div>
      {trail && (
        <nav aria-label="Breadcrumbs">
          <Breadcrumbs mb={8} fz="sm">
            {trail.map((step) => (
              <a key={step.href} href={step.href}>
                {step.title}
              </a>
            ))}
          </Breadcrumbs>
        </nav>
      )}
      <Group justify="space-between" gap="sm">
        <Group gap="sm">
          <Title order={1}>{title}</Title>
          {status}
        </Group>
        <Group gap="xs">{children}</Group>
      </Group>
    </div>
  );
}
