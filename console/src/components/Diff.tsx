import { diffLines, diffWordsWithSpace } from "diff";
import { useMemo } from "react";
import type { Text } from "../api/types";
import { TextBlock } from "./TextBlock";

const EFFORT = { maxEditLength: 2000 };

interface Props {
  title: string;
  before: string;
  after: string;
  by: "word" | "line";
}

export function Diff({ title, before, after, by }: Props) {
  const parts = useMemo(
    () => (by === "word" ? diffWordsWithSpace(before, after, EFFORT) : diffLines(before, after, EFFORT)),
    [before, after, by],
  );
  const replaced = [
    { removed: true, added: false, value: before },
    { removed: false, added: true, value: after },
  ];
  return (
    <TextBlock title={title} text={after}>
      {(parts ?? replaced).map(({ added, removed, value }, index) => {
        const Tag = added ? "ins" : removed ? "del" : "span";
        return <Tag key={index}>{value}</Tag>;
      })}
    </TextBlock>
  );
}

/** Every line is shown as it is, and not parsed and put together again: a person approves what they see here. */
export function Patch({ patch }: { patch: Text }) {
  const files = patch.text.split(/^(?=diff --git )/m);
  return files.map((file, index) => {
    const lines = file.replace(/\n$/, "").split("\n");
    const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
    const changeOf = (line: string, at: number) => (firstHunk < 0 || at < firstHunk ? "@" : line[0]);
    const changes = lines.map(changeOf);
    const total = (sign: string) => changes.filter((each) => each === sign).length;
    const name = /^diff --git .* "?b\/(.*?)"?$/.exec(lines[0] ?? "")?.[1] ?? patch.name;
    const isCut = patch.isCut && index === files.length - 1;
    return (
      <TextBlock key={index} title={`${name}  +${total("+")} −${total("-")}`} text={file} isCut={isCut}>
        {lines.map((line, at) => (
          <span key={at} className="patch-line" data-change={changes[at]}>
            {line}
            {"\n"}
          </span>
        ))}
      </TextBlock>
    );
  });
}

export function File({ file }: { file: Text }) {
  if (file.name.endsWith(".patch")) return <Patch patch={file} />;
  return <TextBlock title={file.name} text={file.text} isCut={file.isCut} />;
}
