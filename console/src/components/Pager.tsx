import { Group, Pagination } from "@mantine/core";
import { useEffect } from "react";
import type { usePage } from "../address";

export function Pager({ page, total }: { page: ReturnType<typeof usePage>; total: number }) {
  const { offset, limit } = page.range;
  const pages = Math.max(1, Math.ceil(total / limit));
  // A list can shrink while its last page is open.
  useEffect(() => {
    if (page.number > pages) page.go(pages);
  }, [page, pages]);
  if (pages === 1) return null;
  return (
    <Group className="pager" justify="space-between" gap="xs">
      <span className="quiet">
        {offset + 1} to {Math.min(offset + limit, total)} of {total.toLocaleString("en-US")}
      </span>
      <Pagination
        size="sm"
        total={pages}
        value={page.number}
        onChange={page.go}
        getControlProps={(control) => ({ "aria-label": control === "next" ? "Next page" : "Previous page" })}
        getItemProps={(number) => ({ "aria-label": `Page ${number}` })}
      />
    </Group>
  );
}
