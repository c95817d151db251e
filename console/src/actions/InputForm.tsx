import { NativeSelect, Textarea, TextInput } from "@mantine/core";
import { useContext } from "react";
import { FieldErrors } from "./Action";
import { type Field, OTHER_INPUT } from "./inputFields";

export function InputForm({ fields }: { fields: Field[] }) {
  const errors = useContext(FieldErrors);
  return (
    <>
      {fields.map((field) => (
        <Input key={field.name} field={field} />
      ))}
      <Textarea
        name={OTHER_INPUT}
        label={fields.length > 0 ? "Other input" : "Input"}
        description="Optional, as a JSON object."
        error={errors[OTHER_INPUT]}
        resize="vertical"
      />
    </>
  );
}

function Input({ field }: { field: Field }) {
  const name = `input.${field.name}`;
  const isOwn = (path: string) => path === name || path.startsWith(`${name}.`) || path.startsWith(`${name}[`);
  const error = Object.entries(useContext(FieldErrors)).find(([path]) => isOwn(path))?.[1];
  const { label, description, initial } = field;
  const common = { name, label, description, error, required: field.isRequired, defaultValue: initial };
  switch (field.control) {
    case "text":
      return <Textarea {...common} rows={initial.length > 60 ? 4 : 2} resize="vertical" />;
    case "number":
      return <TextInput {...common} type="number" step="any" />;
    case "json":
      return <Textarea {...common} description={`${description ?? ""} As JSON.`} resize="vertical" />;
    case "choice": {
      const options = field.choices.map((each) => {
        const value = JSON.stringify(each);
        return { value, label: typeof each === "string" ? each : value };
      });
      return <NativeSelect {...common} data={initial ? options : ["", ...options]} />;
    }
  }
}
