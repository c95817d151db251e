import type { components } from "./schema";

type Schemas = components["schemas"];

export type Agent = Schemas["AgentView"];
export type Allowance = Schemas["Allowance"];
export type Attempt = Schemas["Attempt"];
export type Command = Schemas["Command"];
export type Condition = Schemas["ConditionView"];
export type Estimate = Schemas["Estimate"];
export type FailedRun = Schemas["FailedRun"];
export type Health = Schemas["Health"];
export type Item = Schemas["Item"];
export type ObjectDetail = Schemas["ObjectDetail"];
export type Overview = Schemas["Overview"];
export type ResultRow = Schemas["ResultRow"];
export type Results = Schemas["Results"];
export type Row = Schemas["Row"];
export type Run = Schemas["RunPage"];
export type Text = Schemas["Text"];
export type TranscriptEntry = Schemas["TranscriptEntry"];
export type TrialAnswer = Schemas["TrialAnswer"];
export type Waiting = Schemas["Waiting"];

export type Kind = Row["kind"];
export type Level = Health["level"];
