import type { LucideIcon } from "lucide-react";
import { useState } from "react";
import { refresh } from "../lib/api";
import { Dialog } from "./Dialog";
import { toast, toastError } from "./toast";

export interface ButtonProps {
  label: string;
  icon?: LucideIcon;
  /** Shows the icon alone. */
  bare?: boolean;
  tone?: "primary" | "danger" | "quiet";
  disabled?: boolean;
  pressed?: boolean;
  /** Without it, the button submits its form. */
  onClick?: () => void;
}

export function Button({ label, icon: Icon, bare, tone, disabled, pressed, onClick }: ButtonProps) {
  return (
    <button
      type={onClick ? "button" : "submit"}
      className={`button ${tone ?? ""} ${bare ? "bare" : ""}`}
      title={bare ? label : undefined}
      aria-label={bare ? label : undefined}
      aria-pressed={pressed}
      disabled={disabled}
      onClick={onClick}
    >
      {Icon && <Icon size={16} />}
      {!bare && label}
    </button>
  );
}

interface ActionProps extends Omit<ButtonProps, "onClick"> {
  run: () => Promise<unknown>;
  /** What to warn of first. */
  confirm?: string;
  /** What to say afterwards. */
  done?: string;
}

/** A button that changes something on the server, and shows how that went. */
export function Action({ run, confirm, done, ...button }: ActionProps) {
  const [state, setState] = useState<"ready" | "asking" | "running">("ready");
  const go = () => {
    setState("running");
    run()
      .then(() => done && toast(done), toastError)
      .finally(() => {
        setState("ready");
        void refresh();
      });
  };
  return (
    <>
      <Button {...button} disabled={button.disabled || state === "running"} onClick={confirm ? () => setState("asking") : go} />
      {state === "asking" && (
        <Dialog title={`${button.label}?`} onClose={() => setState("ready")}>
          <p>{confirm}</p>
          <footer>
            <Button label="Cancel" onClick={() => setState("ready")} />
            <Button label={button.label} tone="danger" onClick={go} />
          </footer>
        </Dialog>
      )}
    </>
  );
}
