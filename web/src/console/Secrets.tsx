import type { Schemas } from "fountain-sdk";
import type { Loaded } from "../lib/api";
import { Delete, Time } from "../ui/bits";
import { FormButton } from "../ui/Form";
import { Section } from "../ui/Page";
import { Table } from "../ui/Table";

interface Secret {
  key: string;
  updated_at: string;
  expires_at?: string | null;
}

interface Props {
  of: Loaded<{ data: Secret[] }>;
  /** Whether its secrets can have a date of expiry. */
  expiring?: boolean;
  set: (secret: Schemas["VaultSecretInput"]) => Promise<unknown>;
  remove: (key: string) => Promise<unknown>;
}

export function Secrets({ of, expiring = false, set, remove }: Props) {
  const fields = [
    { name: "key", label: "Name", required: true, placeholder: "GITHUB_TOKEN" },
    { name: "value", label: "Value", kind: "code" as const, required: true },
    expiring && { name: "expires_at", label: "Expires", kind: "date" as const, hint: "You are reminded before then." },
  ];
  return (
    <Section title="Secrets" about="A value can be replaced, but never read back." actions={<FormButton button={{ label: "Add a secret" }} fields={fields} submit={set} />}>
      <Table
        of={of}
        empty="No secrets yet."
        columns={{
          Name: ({ key }) => <code>{key}</code>,
          Changed: (secret) => <Time at={secret.updated_at} />,
          ...(expiring && { Expires: (secret: Secret) => <Time at={secret.expires_at} /> }),
        }}
        actions={({ key }) => (
          <>
            <FormButton button={{ label: "Replace", tone: "quiet" }} title={`Replace ${key}`} fields={fields} stored={{ key }} submit={set} />
            <Delete confirm={`Agents no longer get ${key}.`} run={() => remove(key)} />
          </>
        )}
      />
    </Section>
  );
}
