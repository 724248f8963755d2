import { Plus, X } from "lucide-react";
import { useId } from "react";
import { imageTypes, readImage } from "../lib/files";
import { Button } from "./Button";
import type { Field, Values } from "./fields";
import { toastError } from "./toast";

interface Props {
  field: Field;
  value: unknown;
  error?: string;
  onChange: (value: unknown) => void;
}

const optionsOf = (field: Field) => (field.options ?? []).map((option) => (typeof option === "string" ? ([option, option] as const) : option));

/** A labelled control, with its hint and its error. */
export function Input(props: Props) {
  const { field, error } = props;
  const id = useId();
  const notes = (
    <span id={`${id}-notes`}>
      {error && <small className="problem" role="alert">{error}</small>}
      {field.hint && <small>{field.hint}</small>}
    </span>
  );
  if (field.kind === "several" || field.kind === "rows") {
    return (
      <fieldset className="field">
        <legend>{field.label}</legend>
        {field.kind === "rows" ? <Rows {...props} /> : <Several {...props} />}
        {notes}
      </fieldset>
    );
  }
  return (
    <div className={`field ${field.kind === "check" ? "check" : ""}`}>
      <label htmlFor={id}>{field.label}</label>
      <Control {...props} id={id} />
      {notes}
    </div>
  );
}

function Control({ field, value, error, onChange, id }: Props & { id: string }) {
  const { kind = "text", placeholder, required } = field;
  const shared = { id, required, "aria-invalid": Boolean(error), "aria-describedby": `${id}-notes` };
  const text = { ...shared, value: value as string, onChange: (event: { target: { value: string } }) => onChange(event.target.value) };
  const options = optionsOf(field).map(([option, label]) => <option key={option} value={option}>{label}</option>);
  switch (kind) {
    case "check":
      return <input {...shared} type="checkbox" checked={Boolean(value)} onChange={(event) => onChange(event.target.checked)} />;
    case "image":
      return <input {...shared} type="file" accept={imageTypes} onChange={({ target }) => void (target.files?.[0] && readImage(target.files[0]).then(onChange, toastError))} />;
    case "select":
      return <select {...text}>{options}</select>;
    case "prose":
    case "code":
    case "lines":
    case "pairs":
    case "json":
      return <textarea {...text} placeholder={placeholder} rows={3} spellCheck={kind === "prose"} className={kind === "prose" ? undefined : "mono"} />;
    default:
      return (
        <>
          <input {...text} type={kind} placeholder={placeholder} step="any" autoComplete="off" list={field.options && `${id}-options`} />
          {field.options && <datalist id={`${id}-options`}>{options}</datalist>}
        </>
      );
  }
}

function Several({ field, value, onChange }: Props) {
  const chosen = value as string[];
  return (
    <div className="choices">
      {field.blank === null && (
        <label>
          <input type="checkbox" checked={value === "any"} onChange={({ target }) => onChange(target.checked ? "any" : [])} />
          Any
        </label>
      )}
      {value !== "any" && optionsOf(field).map(([option, label]) => (
        <label key={option}>
          <input
            type="checkbox"
            checked={chosen.includes(option)}
            onChange={({ target }) => onChange(target.checked ? [...chosen, option] : chosen.filter((one) => one !== option))}
          />
          {label}
        </label>
      ))}
      {value !== "any" && !field.options?.length && <small>There are none yet.</small>}
    </div>
  );
}

function Rows({ field, value, onChange }: Props) {
  const rows = value as Values[];
  return (
    <>
      {rows.map((row, i) => (
        <div className="field-row" key={i}>
          {field.columns?.map((column) => (
            <Input key={column.name} field={column} value={row[column.name] ?? ""} onChange={(text) => onChange(rows.with(i, { ...row, [column.name]: text }))} />
          ))}
          <Button label="Remove" icon={X} bare tone="quiet" onClick={() => onChange(rows.toSpliced(i, 1))} />
        </div>
      ))}
      <Button label={field.placeholder ?? "Add"} icon={Plus} onClick={() => onChange([...rows, {}])} />
    </>
  );
}
