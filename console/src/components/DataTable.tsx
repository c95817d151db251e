import { Table } from "@mantine/core";
import type { ReactNode } from "react";

interface Props<T> {
  rows: T[];
  keyOf: (row: T) => string;
  columns: Record<string, (row: T) => ReactNode>;
}

/** Where it is narrow, the style sheet makes a card of each row. */
export function DataTable<T>({ rows, keyOf, columns }: Props<T>) {
  return (
    <div className="data-table">
      <Table horizontalSpacing="md" verticalSpacing={9}>
        <Table.Thead>
          <Table.Tr>
            {Object.keys(columns).map((name) => (
              <Table.Th key={name}>{name}</Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {rows.map((row) => (
            <Table.Tr key={keyOf(row)}>
              {Object.entries(columns).map(([name, cell]) => (
                <Table.Td key={name} data-column={name}>
                  {cell(row)}
                </Table.Td>
              ))}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </div>
  );
}
