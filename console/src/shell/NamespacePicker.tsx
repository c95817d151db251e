import { NativeSelect, TextInput } from "@mantine/core";
import { useState } from "react";
import { useAccess, useNamespace } from "./scope";

const ANOTHER = "*";

export function NamespacePicker({ onChange }: { onChange: (namespace: string) => void }) {
  const namespace = useNamespace();
  const access = useAccess("").data;
  const [isTyping, setTyping] = useState(false);
  // A team may not list namespaces, and so has to name its own.
  if (isTyping || (access && !access.allNamespaces && !namespace)) {
    const take = (typed: string) => {
      setTyping(false);
      if (typed.trim()) onChange(typed.trim());
    };
    return (
      <TextInput
        size="xs"
        autoFocus
        aria-label="Namespace"
        placeholder="Namespace"
        onBlur={({ target }) => take(target.value)}
        onKeyDown={({ key, currentTarget }) => key === "Enter" && take(currentTarget.value)}
      />
    );
  }
  const names = new Set([...(access?.namespaces.map((each) => each.name) ?? []), namespace].filter(Boolean));
  const all = { value: "", label: "All namespaces" };
  return (
    <NativeSelect
      size="xs"
      aria-label="Namespace"
      value={namespace}
      data={access?.allNamespaces ? [all, ...names] : [...names, { value: ANOTHER, label: "Another…" }]}
      onChange={({ target }) => (target.value === ANOTHER ? setTyping(true) : onChange(target.value))}
    />
  );
}
