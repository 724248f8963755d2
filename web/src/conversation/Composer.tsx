import { ArrowUp, ImagePlus, X } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { refresh } from "../lib/api";
import { imageTypes, readImage } from "../lib/files";
import { Button } from "../ui/Button";
import { toastError } from "../ui/toast";

type Image = Awaited<ReturnType<typeof readImage>>;

export type Send = (prompt: string, images: Image[]) => Promise<unknown>;

interface Props {
  /** What an unsent text is kept under. */
  draftKey: string;
  placeholder: string;
  sendLabel?: string;
  autoFocus?: boolean;
  send: Send;
  /** More controls, before the send button. */
  children?: ReactNode;
}

export function Composer({ draftKey, placeholder, sendLabel = "Send", autoFocus, send, children }: Props) {
  const [text, setText] = useState(() => sessionStorage.getItem(draftKey) ?? "");
  const [images, setImages] = useState<Image[]>([]);
  const [sending, setSending] = useState(false);
  const picker = useRef<HTMLInputElement>(null);
  const ready = !sending && (text.trim() !== "" || images.length > 0);

  const edit = (value: string) => {
    setText(value);
    if (value && value.length < 100_000) sessionStorage.setItem(draftKey, value);
    else sessionStorage.removeItem(draftKey);
  };
  const attach = (files: FileList | null) => {
    const pictures = [...(files ?? [])].filter(({ type }) => type.startsWith("image/"));
    Promise.all(pictures.map(readImage)).then((read) => setImages((had) => [...had, ...read]), toastError);
  };
  const submit = () => {
    if (!ready) return;
    setSending(true);
    send(text, images)
      .then(() => {
        edit("");
        setImages([]);
        void refresh(/queue|team$/);
      }, toastError)
      .finally(() => setSending(false));
  };
  return (
    <form
      className="composer"
      onSubmit={(event) => {
        event.preventDefault();
        submit();
      }}
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => {
        if (event.dataTransfer.files.length > 0) event.preventDefault();
        attach(event.dataTransfer.files);
      }}
    >
      <div className="attachments">
        {images.map((image, i) => (
          <span key={i}>
            <img alt={`Attachment ${i + 1}`} src={`data:${image.media_type};base64,${image.data}`} />
            <Button label="Remove the image" icon={X} bare onClick={() => setImages(images.toSpliced(i, 1))} />
          </span>
        ))}
      </div>
      <textarea
        aria-label="Prompt"
        {...{ placeholder, autoFocus }}
        rows={2}
        value={text}
        readOnly={sending}
        onChange={(event) => edit(event.target.value)}
        onPaste={(event) => attach(event.clipboardData.files)}
        onKeyDown={(event) => {
          if (event.key === "Escape") event.currentTarget.blur();
          // A touch keyboard has no Shift-Enter, so there Enter is a new line.
          if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || matchMedia("(pointer: coarse)").matches) return;
          event.preventDefault();
          submit();
        }}
      />
      <div className="actions">
        <input ref={picker} type="file" accept={imageTypes} multiple hidden value="" onChange={(event) => attach(event.target.files)} />
        <Button label="Attach an image" icon={ImagePlus} bare tone="quiet" onClick={() => picker.current?.click()} />
        {children}
        <Button label={sendLabel} icon={ArrowUp} tone="primary" disabled={!ready} />
      </div>
    </form>
  );
}
