import { X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { createPortal } from "react-dom";

interface Props {
  title: string;
  className?: string;
  onClose: () => void;
  children: ReactNode;
}

export function Dialog({ title, className, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("input, textarea, select")?.focus();
  }, []);
  return createPortal(
    <dialog
      ref={dialog}
      className={className}
      aria-label={title}
      onClose={(event) => {
        event.stopPropagation(); // React would pass it to a dialog that this one was opened from
        onClose();
      }}
    >
      <header>
        <h2>{title}</h2>
        <button type="button" className="button quiet bare" aria-label="Close" onClick={onClose}>
          <X size={16} />
        </button>
      </header>
      {children}
    </dialog>,
    document.body,
  );
}
