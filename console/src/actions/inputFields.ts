/** Turns a Swarm's inputSchema into a form's fields, and what was typed into a run's input. The server checks it. */

import { ApiError } from "../api/client";

interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema | boolean>;
  required?: string[];
}

export interface Field {
  name: string;
  label: string;
  description?: string;
  isRequired: boolean;
  /** All but text are typed, or chosen, as JSON. */
  control: "text" | "number" | "choice" | "json";
  choices: unknown[];
  initial: string;
}

export const OTHER_INPUT = "other";

export function fieldsOf(spec: { inputSchema?: Schema; input?: Record<string, unknown> }): Field[] {
  const { properties = {}, required = [] } = spec.inputSchema ?? {};
  const input = spec.input ?? {};
  return [...new Set([...required, ...Object.keys(properties), ...Object.keys(input)])].map((name) => {
    const property = properties[name];
    const schema = typeof property === "object" ? property : {};
    const value = input[name] ?? schema.default;
    const type = schema.type ?? typeof value;
    const choices = schema.enum ?? (type === "boolean" ? [true, false] : []);
    const control = choices.length > 0 ? "choice" : controlOf(type);
    return {
      name,
      label: schema.title ?? name,
      description: schema.description,
      isRequired: required.includes(name),
      control,
      choices,
      initial: value === undefined ? "" : control === "text" ? String(value) : JSON.stringify(value),
    };
  });
}

function controlOf(type: string | string[]): Field["control"] {
  if (type === "string") return "text";
  return type === "number" || type === "integer" ? "number" : "json";
}

export function inputOf(fields: Field[], form: FormData): Record<string, unknown> {
  const typed = (name: string) => String(form.get(name) ?? "");
  const other = parsed(OTHER_INPUT, typed(OTHER_INPUT).trim() || "{}");
  if (typeof other !== "object" || other === null || Array.isArray(other)) {
    throw refusal(OTHER_INPUT, 'Write an object, such as {"goal": "…"}.');
  }
  // What is left as it was is not sent: the Swarm's own input and the schema's defaults fill it in exactly.
  const entries = fields.flatMap(({ name, control, initial }) => {
    const [path, text] = [`input.${name}`, typed(`input.${name}`)];
    if (text === initial || (text === "" && control !== "text")) return [];
    return [[name, control === "text" ? text : control === "number" ? Number(text) : parsed(path, text)]];
  });
  return { ...other, ...Object.fromEntries(entries) };
}

function parsed(path: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw refusal(path, 'This is not JSON. Write a text in quotes, and a list as ["a", "b"].');
  }
}

function refusal(path: string, message: string): ApiError {
  return new ApiError(422, "The run was not started. Correct the field that is marked.", { [path]: message });
}
