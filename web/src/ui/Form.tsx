import { FountainError } from "fountain-sdk";
import { useState } from "react";
import { refresh } from "../lib/api";
import { Button, type ButtonProps } from "./Button";
import { Dialog } from "./Dialog";
import { assign, type Field, fromInput, toInput, valueAt, type Values } from "./fields";
import { Input } from "./Input";

export interface FormProps<Request> {
  /** A function makes some fields depend on what others hold. false leaves one out. */
  fields: (Field | false)[] | ((held: (name: string) => unknown) => (Field | false)[]);
  stored?: object;
  submit: (request: Request) => Promise<unknown>;
  submitLabel?: string;
}

/** Builds a request from fields, and shows the server's objections on the fields that they are about. */
export function Form<Request>({ fields: describe, stored, submit, submitLabel = "Save", onClose }: FormProps<Request> & { onClose?: () => void }) {
  const [edits, setEdits] = useState<Values>({});
  const [errors, setErrors] = useState<Record<string, string>>({});
  const [sending, setSending] = useState(false);
  const held = (name: string) => edits[name] ?? valueAt(stored, name);
  const fields = (typeof describe === "function" ? describe(held) : describe).filter((field) => field !== false);
  const inputOf = (field: Field) => edits[field.name] ?? toInput(field, valueAt(stored, field.name));

  const send = async () => {
    const request: Values = {};
    const unreadable: Record<string, string> = {};
    for (const field of fields) {
      try {
        assign(request, stored, field.name, fromInput(field, inputOf(field)));
      } catch (error) {
        unreadable[field.name] = (error as Error).message;
      }
    }
    setErrors(unreadable);
    if (Object.keys(unreadable).length > 0) return;
    setSending(true);
    try {
      await submit(request as Request);
      await refresh();
      onClose?.();
    } catch (error) {
      setErrors(place(error as Error, fields));
    }
    setSending(false);
  };

  const render = (field: Field) => (
    <Input key={field.name} field={field} value={inputOf(field)} error={errors[field.name]} onChange={(value) => setEdits((all) => ({ ...all, [field.name]: value }))} />
  );
  const advanced = fields.filter((field) => field.advanced);
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        void send();
      }}
    >
      {fields.filter((field) => !field.advanced).map(render)}
      {advanced.length > 0 && (
        <details className="more" open={advanced.some(({ name }) => errors[name]) || undefined}>
          <summary>More</summary>
          {advanced.map(render)}
        </details>
      )}
      {errors[""] && <p className="notice failed" role="alert">{errors[""]}</p>}
      <footer>
        {onClose && <Button label="Cancel" onClick={onClose} />}
        <Button label={submitLabel} tone="primary" disabled={sending} />
      </footer>
    </form>
  );
}

/** Gives each of an error's complaints to its field. What fits none goes under "". */
function place(error: Error, fields: Field[]): Record<string, string> {
  const placed: Record<string, string> = {};
  const complaints = Object.entries(error instanceof FountainError ? error.fieldErrors : {});
  for (const [about, problems] of complaints) {
    const outer = (name: string) => name.split(/[.[]/)[0];
    const field = fields.find(({ name }) => name === about) ?? fields.find(({ name }) => outer(name) === outer(about));
    if (field) placed[field.name] = `${field.label}: ${problems.join("; ")}`;
    else placed[""] = error.message;
  }
  return complaints.length > 0 ? placed : { "": error.message };
}

/** A button that opens a form in a dialog. */
export function FormButton<Request>({ button, title = button.label, ...form }: FormProps<Request> & { button: Omit<ButtonProps, "onClick">; title?: string }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button {...button} onClick={() => setOpen(true)} />
      {open && (
        <Dialog title={title} onClose={() => setOpen(false)}>
          <Form {...form} onClose={() => setOpen(false)} />
        </Dialog>
      )}
    </>
  );
}
