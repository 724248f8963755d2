import type { Schemas } from "fountain-sdk";
import { Download, RefreshCw } from "lucide-react";
import { useMemo, useState } from "react";
import { fountain, useApi } from "../../lib/api";
import { save } from "../../lib/files";
import { Action } from "../../ui/Button";
import { Hunks } from "../../ui/Code";
import { Await, Empty } from "../../ui/Page";
import { useReread } from "./useReread";

function filesOf({ diff, encoding }: Schemas["Diff"]) {
  const parts = (encoding === "base64" ? atob(diff) : diff).split(/^diff --git /m).slice(1);
  return parts.map((part) => {
    const all = part.trimEnd().split("\n");
    const first = all.findIndex((line) => line.startsWith("@@"));
    const lines = first < 0 ? [] : all.slice(first);
    const counted = (mark: string) => lines.filter((line) => line.startsWith(mark)).length;
    return { path: /"?b\/(.*?)"?$/.exec(all[0]?.split(/ (?="?b\/)/).at(-1) ?? "")?.[1], lines, added: counted("+"), removed: counted("-") };
  });
}

export function Changes({ id, version }: { id: string; version: string }) {
  const [path, setPath] = useState("");
  const diff = useApi("GET /api/sandboxes/{id}/diff", { id, query: { path } });
  const files = useMemo(() => (diff.data ? filesOf(diff.data.data) : []), [diff.data]);
  useReread(version, diff.mutate);
  return (
    <>
      <div className="toolbar">
        <input className="mono" aria-label="Repository" placeholder={diff.data?.data.repo_root ?? "A repository's path"} onKeyDown={(event) => event.key === "Enter" && setPath(event.currentTarget.value)} />
        <Action label="Refresh" icon={RefreshCw} bare tone="quiet" run={() => diff.mutate()} />
        <Action label="Download the patch" icon={Download} bare tone="quiet" disabled={files.length === 0} run={async () => save("changes.patch", (await fountain.openSandbox(id).diff({ path })).patch)} />
      </div>
      <Await of={diff}>
        {({ data: { redacted, truncated } }) => (
          <>
            {files.length === 0 && <Empty>Nothing has changed.</Empty>}
            {redacted && <p className="notice">A secret's value is hidden in this diff.</p>}
            {files.map((file, i) => <FileChange key={i} file={file} startsOpen={i < 30} />)}
            {truncated && <p className="notice">The diff is too large to show whole.</p>}
          </>
        )}
      </Await>
    </>
  );
}

function FileChange({ file, startsOpen }: { file: ReturnType<typeof filesOf>[number]; startsOpen: boolean }) {
  const [open, setOpen] = useState(startsOpen);
  return (
    <details className="edit" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span className="clip">{file.path}</span>
        <span className="plus">+{file.added}</span>
        <span className="minus">−{file.removed}</span>
      </summary>
      {open && (file.lines.length > 0 ? <Hunks lines={file.lines} /> : <p className="note">A binary file, a rename or a change of mode.</p>)}
    </details>
  );
}
