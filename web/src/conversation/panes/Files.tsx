import { ArrowLeft, ArrowUp, Download, File, Folder, Link2, Upload } from "lucide-react";
import { useRef, useState } from "react";
import { fountain, useApi } from "../../lib/api";
import { bytes } from "../../lib/format";
import { Button } from "../../ui/Button";
import { Code } from "../../ui/Code";
import { Await, Empty } from "../../ui/Page";
import { toastError } from "../../ui/toast";
import { useReread } from "./useReread";

interface Props {
  id: string;
  version: string;
}

function Archive({ id, path }: { id: string; path: string }) {
  const href = `/api/sandboxes/${id}/archive?${new URLSearchParams({ path })}`;
  return <a className="button quiet bare" href={href} download={`${path.split("/").at(-1) || "root"}.tar`} aria-label="Download" title="Download"><Download size={16} /></a>;
}

export function Files({ id, version }: Props) {
  const [dir, setDir] = useState("");
  const [file, setFile] = useState<string>();
  const listing = useApi("GET /api/sandboxes/{id}/files", { id, query: { path: dir } });
  const picker = useRef<HTMLInputElement>(null);
  useReread(version, listing.mutate);
  if (file) return <FileView {...{ id, version }} path={file} onClose={() => setFile(undefined)} />;

  const path = listing.data?.data.path ?? dir;
  const inside = (name: string) => `${path}/${name}`.replace("//", "/");
  const upload = (files: File[]) =>
    Promise.all(files.map((one) => fountain.openSandbox(id).writeFile(inside(one.name), one))).then(() => listing.mutate(), toastError);
  return (
    <>
      <div className="toolbar">
        <Button label="Parent directory" icon={ArrowUp} bare tone="quiet" disabled={path === "/"} onClick={() => setDir(path.replace(/\/[^/]*$/, "") || "/")} />
        <code className="clip">{path}</code>
        <input ref={picker} type="file" multiple hidden value="" onChange={(event) => void upload([...(event.target.files ?? [])])} />
        <Button label="Upload" icon={Upload} bare tone="quiet" onClick={() => picker.current?.click()} />
        <Archive id={id} path={path} />
      </div>
      <Await of={listing}>
        {({ data: { entries, truncated } }) => (
          <div className="files">
            {entries.length === 0 && <Empty>This directory is empty.</Empty>}
            {entries
              .toSorted((a, b) => Number(b.type === "directory") - Number(a.type === "directory"))
              .map(({ name, type, size }) => (
                <button key={name} type="button" onClick={() => (type === "directory" ? setDir : setFile)(inside(name))}>
                  {type === "directory" ? <Folder size={15} /> : type === "symlink" ? <Link2 size={15} /> : <File size={15} />}
                  <span className="clip">{name}</span>
                  {type === "file" && <small>{bytes(size)}</small>}
                </button>
              ))}
            {truncated && <p className="note">Only some of its entries are shown.</p>}
          </div>
        )}
      </Await>
    </>
  );
}

function FileView({ id, version, path, onClose }: Props & { path: string; onClose: () => void }) {
  const file = useApi("GET /api/sandboxes/{id}/file", { id, query: { path } });
  useReread(version, file.mutate);
  const extension = path.split(".").at(-1) ?? "";
  const picture = /^(png|jpe?g|gif|webp)$/.test(extension);
  return (
    <>
      <div className="toolbar">
        <Button label="Back to the directory" icon={ArrowLeft} bare tone="quiet" onClick={onClose} />
        <code className="clip">{path}</code>
        <Archive id={id} path={path} />
      </div>
      <Await of={file}>
        {({ data: { content, encoding, size } }) => {
          if (encoding === "utf-8") return <Code text={content} language={extension} />;
          return picture ? <img alt={path} src={`data:image/${extension};base64,${content}`} /> : <Empty>A binary file of {bytes(size)}.</Empty>;
        }}
      </Await>
    </>
  );
}
