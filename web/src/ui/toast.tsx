import { useEffect, useState } from "react";
import { signInAgain } from "../lib/api";

interface Toast {
  text: string;
  failed: boolean;
}

export function toast(text: string, failed = false): void {
  dispatchEvent(new CustomEvent<Toast>("toast", { detail: { text, failed } }));
}

export function toastError(error: unknown): void {
  signInAgain(error);
  toast((error as Error).message, true);
}

export function Toasts() {
  const [toasts, setToasts] = useState<Toast[]>([]);
  useEffect(() => {
    const show = (event: Event) => {
      const added = (event as CustomEvent<Toast>).detail;
      setToasts((shown) => [...shown, added]);
      setTimeout(() => setToasts((shown) => shown.filter((one) => one !== added)), added.failed ? 9000 : 3500);
    };
    addEventListener("toast", show);
    return () => removeEventListener("toast", show);
  }, []);
  return (
    <div className="toasts" role="status">
      {toasts.map(({ text, failed }, i) => (
        <p key={i} className={failed ? "toast failed" : "toast"}>
          {text}
        </p>
      ))}
    </div>
  );
}
