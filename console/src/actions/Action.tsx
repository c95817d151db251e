import { Button, Group, Modal, Stack } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { createContext, type ReactNode, useState } from "react";
import { ApiError } from "../api/client";
import { refresh } from "../api/queries";
import { Notice } from "../components/Notice";
import { Message } from "../components/Value";

export interface Submission {
  fields: FormData;
  /** The value of the button that was pressed. */
  choice: string;
  /** Stays while the same is sent again, so that a lost answer starts nothing twice. */
  idempotencyKey: string;
}

interface Props {
  label: string;
  icon?: ReactNode;
  tone?: "primary" | "danger";
  title: string;
  size?: string;
  act: (submission: Submission) => Promise<unknown>;
  /** In place of the one button that submits. */
  buttons?: ReactNode;
  children: ReactNode;
}

export const FieldErrors = createContext<Record<string, string>>({});

/** A button that opens a form, which stays open with what was typed until the server has taken it. */
export function Action(props: Props) {
  const [isOpen, { open, close }] = useDisclosure();
  return (
    <>
      <Button
        size="xs"
        variant={props.tone === "primary" ? "filled" : "default"}
        leftSection={props.icon}
        aria-label={props.label}
        onClick={open}
      >
        {props.label}
      </Button>
      <Modal
        opened={isOpen}
        onClose={close}
        title={<strong>{props.title}</strong>}
        size={props.size}
        closeOnClickOutside={false}
      >
        <Form {...props} close={close} />
      </Modal>
    </>
  );
}

// Not randomUUID, which a page on plain HTTP lacks.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function Form({ label, tone, act, buttons, close, children }: Props & { close: () => void }) {
  const [idempotencyKey, setKey] = useState(newKey);
  const { mutate, error, isPending } = useMutation({
    mutationFn: act,
    onSuccess: () => {
      close();
      void refresh();
    },
  });
  return (
    <form
      onChange={() => setKey(newKey())}
      onSubmit={(event) => {
        event.preventDefault();
        const choice = (event.nativeEvent as SubmitEvent).submitter?.getAttribute("value") ?? "";
        if (!isPending) mutate({ fields: new FormData(event.currentTarget), choice, idempotencyKey });
      }}
    >
      <Stack>
        <FieldErrors value={error instanceof ApiError ? error.fields : {}}>{children}</FieldErrors>
        {error && (
          <Notice level="failed" role="alert">
            <Message text={error.message} />
          </Notice>
        )}
        <Group justify="flex-end" gap="xs">
          <Button variant="default" onClick={close}>
            Back
          </Button>
          {buttons ?? (
            <Button type="submit" color={tone === "danger" ? "red" : undefined} loading={isPending}>
              {label}
            </Button>
          )}
        </Group>
      </Stack>
    </form>
  );
}
