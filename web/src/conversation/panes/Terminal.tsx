import { FitAddon } from "@xterm/addon-fit";
import { Terminal as Xterm } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { useEffect, useRef, useState } from "react";
import { Button } from "../../ui/Button";

export default function Terminal({ id }: { id: string }) {
  const holder = useRef<HTMLDivElement>(null);
  const [attempt, setAttempt] = useState(0);
  const [closed, setClosed] = useState<string>();
  useEffect(() => connect(holder.current as HTMLElement, id, setClosed), [id, attempt]);
  const again = () => {
    setClosed(undefined);
    setAttempt(attempt + 1);
  };
  return (
    <>
      {closed && <div className="toolbar"><span className="clip">{closed}</span><Button label="Open again" onClick={again} /></div>}
      <div className="terminal-holder" ref={holder} />
    </>
  );
}

function connect(holder: HTMLElement, id: string, onClose: (why: string) => void): () => void {
  const [terminal, fit] = [new Xterm({ fontSize: 13, fontFamily: getComputedStyle(holder).fontFamily, theme: { background: "#101216" } }), new FitAddon()];
  terminal.loadAddon(fit);
  terminal.open(holder);
  fit.fit();
  terminal.focus();

  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/sandboxes/${id}/terminal?cols=${terminal.cols}&rows=${terminal.rows}`);
  const opened = new Promise((resolve) => (socket.onopen = resolve));
  const send = (message: string | Uint8Array<ArrayBuffer>) => void opened.then(() => socket.send(message));
  let why = "The connection was lost.";
  socket.binaryType = "arraybuffer";
  socket.onclose = () => onClose(why);
  socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
    if (typeof data === "string") why = (JSON.parse(data) as { message?: string }).message ?? "The shell has exited.";
    else terminal.write(new Uint8Array(data));
  };
  terminal.onData((keys) => send(new TextEncoder().encode(keys)));
  terminal.onResize((size) => send(JSON.stringify({ type: "resize", ...size })));
  const sizes = new ResizeObserver(() => holder.offsetWidth > 0 && fit.fit());
  sizes.observe(holder);
  return () => {
    sizes.disconnect();
    socket.onclose = null;
    socket.close();
    terminal.dispose();
  };
}
