import { lazy, memo, Suspense } from "react";

const Highlighted = lazy(() => import("./highlight"));

/** The most of one text that is laid out. */
const longest = 300_000;

// eslint-disable-next-line no-control-regex -- programs colour their output for a terminal
const colours = /\u001b\[[0-9;?]*[A-Za-z]/g;

export const Code = memo(function Code({ text, language }: { text: string; language?: string }) {
  const shown = text.slice(0, longest).replace(colours, "").trimEnd();
  return (
    <pre className="code" tabIndex={0}>
      <code>{language ? <Suspense fallback={shown}><Highlighted text={shown} language={language} /></Suspense> : shown}</code>
      {text.length > longest && <em>{`\n… and ${text.length - longest} more characters`}</em>}
    </pre>
  );
});

const lineKinds: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };
const mostLines = 3000;

/** The hunks of one file's diff. */
export function Hunks({ lines }: { lines: string[] }) {
  return (
    <pre className="code diff" tabIndex={0}>
      <code>
        {lines.slice(0, mostLines).map((line, i) => <span key={i} className={lineKinds[line[0] ?? ""]}>{`${line}\n`}</span>)}
      </code>
      {lines.length > mostLines && <em>… and {lines.length - mostLines} more lines</em>}
    </pre>
  );
}
