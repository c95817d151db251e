import { ActionIcon, CopyButton } from "@mantine/core";
import { IconCheck, IconCopy } from "@tabler/icons-react";
import type { ReactNode } from "react";

interface Props {
  title: string;
  text: string;
  isCut?: boolean;
  /** Shown in place of the plain text. */
  children?: ReactNode;
}

export function TextBlock({ title, text, isCut, children }: Props) {
  return (
    <figure className="text-block">
      <figcaption>
        <span>{title}</span>
        <CopyButton value={text}>
          {({ copied, copy }) => (
            <ActionIcon variant="subtle" color="gray" size={26} onClick={copy} aria-label={`Copy: ${title}`}>
              {copied ? <IconCheck size={15} /> : <IconCopy size={15} />}
            </ActionIcon>
          )}
        </CopyButton>
      </figcaption>
      {/* The keyboard can scroll only what it can focus. */}
      <pre tabIndex={0}>{children ?? text}</pre>
      {isCut && <p className="text-block-note">This is only a part of it. omc has the whole.</p>}
    </figure>
  );
}
