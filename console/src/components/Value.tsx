import { IconExternalLink } from "@tabler/icons-react";
import type { ReactNode } from "react";
import { Time } from "./Time";

const WEB_ADDRESS = /^https?:\/\/\S+$/;
const TIMESTAMP = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/;

/** A forge or a model chooses the address, so any other scheme stays text. */
export function ExternalLink({ url, children }: { url: string; children?: ReactNode }) {
  if (!WEB_ADDRESS.test(url)) return url;
  return (
    <a href={url} target="_blank" rel="noreferrer" title={url}>
      {children ?? url} <IconExternalLink size={13} aria-hidden />
    </a>
  );
}

export function Value({ text }: { text: string }) {
  return TIMESTAMP.test(text) && Date.parse(text) ? <Time at={text} /> : <ExternalLink url={text} />;
}

/** The operator's messages put commands in backticks. */
export function Message({ text }: { text: string }) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}
