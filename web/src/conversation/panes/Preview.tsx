import { ExternalLink } from "lucide-react";
import { useState } from "react";
import { fountain } from "../../lib/api";
import { Button } from "../../ui/Button";
import { Empty } from "../../ui/Page";
import { toastError } from "../../ui/toast";

/** The page is the agent's and may load anything, so it is shown only when asked for. */
export function Preview({ id }: { id: string }) {
  const [port, setPort] = useState("");
  const [url, setUrl] = useState<string>();
  return (
    <>
      <form
        className="toolbar"
        onSubmit={(event) => {
          event.preventDefault();
          fountain.openSandbox(id).preview({ port: Number(port) }).then((link) => setUrl(link.url), toastError);
        }}
      >
        <input type="number" min={1} max={65535} aria-label="Port" placeholder="Port; by default the usual ones" value={port} onChange={(event) => setPort(event.target.value)} />
        <Button label={url ? "Reload" : "Open"} />
        {url && <a className="button quiet bare" href={url} target="_blank" rel="noreferrer" aria-label="Open in a new tab" title="Open in a new tab"><ExternalLink size={16} /></a>}
      </form>
      {url ? (
        <iframe title="Preview" src={url} sandbox="allow-scripts allow-same-origin allow-forms allow-popups allow-modals" />
      ) : (
        <Empty>Have the agent start a server, then open it here.</Empty>
      )}
    </>
  );
}
