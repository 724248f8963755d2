import type { Schemas } from "fountain-sdk";
import { useEffect } from "react";
import { fountain, useApi, useMe } from "../lib/api";
import { bytes } from "../lib/format";
import { Status, Time } from "../ui/bits";
import { Action } from "../ui/Button";
import { FormButton } from "../ui/Form";
import { Page, Section } from "../ui/Page";
import { Table } from "../ui/Table";
import { toast } from "../ui/toast";

const currentPassword = {
  name: "current_password",
  label: "Current password",
  kind: "password" as const,
  hint: "If you have never had one, the server's operator can set it with fountain admin reset-password.",
};

export function Account() {
  const me = useMe();
  return (
    <Page title="Settings">
      <Section
        title="Email address"
        about={me?.email}
        actions={
          <FormButton<Schemas["EmailChange"]>
            button={{ label: "Change the address" }}
            fields={[{ name: "new_email", label: "New address", kind: "email", required: true }, currentPassword]}
            submit={async (body) => toast((await fountain.call("POST /api/auth/email", { body })).message)}
          />
        }
      />
      <Section
        title="Password"
        about="Changing it signs out every browser."
        actions={
          <FormButton<Schemas["PasswordChange"]>
            button={{ label: "Change the password" }}
            fields={[currentPassword, { name: "new_password", label: "New password", kind: "password", required: true }]}
            submit={async (body) => toast((await fountain.call("POST /api/auth/password", { body })).message)}
          />
        }
      />
      <Exports />
      <Section
        title="Delete the account"
        about="Its sandboxes, transcripts and secrets are destroyed. This cannot be undone."
        actions={
          <FormButton<Schemas["AccountDeletion"]>
            button={{ label: "Delete the account", tone: "danger" }}
            submitLabel="Delete everything"
            fields={[{ name: "confirm", label: `Type ${me?.email} to confirm`, required: true }]}
            submit={(body) => fountain.call("DELETE /api/account", { body }).then(() => location.assign("/auth/login"))}
          />
        }
      />
    </Page>
  );
}

function Exports() {
  const exports = useApi("GET /api/account/exports");
  const { data, mutate } = exports;
  const underWay = data?.data.some(({ status }) => status === "pending");
  useEffect(() => {
    const timer = underWay ? setInterval(() => void mutate(), 1000) : undefined;
    return () => clearInterval(timer);
  }, [underWay, mutate]);
  return (
    <Section title="Export" about="All that the account holds, apart from secrets' values, as one JSON file." actions={<Action label="Make an export" run={() => fountain.call("POST /api/account/exports")} />}>
      <Table
        of={exports}
        empty="No export yet."
        columns={{
          Made: (one) => <Time at={one.inserted_at} />,
          Status: (one) => <><Status status={one.status} /><small>{one.error}</small></>,
          File: (one) => one.downloadable && <a href={`/api/account/exports/${one.id}/download`} download>Download {bytes(one.byte_size ?? 0)}</a>,
        }}
      />
    </Section>
  );
}
