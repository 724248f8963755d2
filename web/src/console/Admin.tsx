import type { Schemas } from "fountain-sdk";
import { useState } from "react";
import { fountain, useApi, useMe } from "../lib/api";
import { dollars } from "../lib/format";
import { Delete, editing, Status, Time } from "../ui/bits";
import { Action, Button } from "../ui/Button";
import { FormButton } from "../ui/Form";
import { Page, Section } from "../ui/Page";
import { Table } from "../ui/Table";

type User = Schemas["AdminUser"];

const pageSize = 25;

export function Admin() {
  return (
    <Page title="Admin" about="Every account on this server. You see what they use, never what they hold.">
      <Users />
      <Section title="Sandboxes">
        <Table
          of={useApi("GET /api/admin/sandboxes")}
          empty="No sandbox is running."
          columns={{ Name: (one) => <><code>{one.sprite_name}</code><small>{one.user_email}</small></>, Status: (one) => <Status status={one.status} />, Made: (one) => <Time at={one.inserted_at} /> }}
          actions={({ id }) => <Action label="Reap" tone="quiet" confirm="Its machine and its files are destroyed." run={() => fountain.call("POST /api/admin/sandboxes/{id}/reap", { id })} />}
        />
      </Section>
      <Section title="What admins have done">
        <Table
          of={useApi("GET /api/admin/events", { query: { limit: 25 } })}
          empty="Nothing yet."
          columns={{
            Action: (event) => <code>{event.event_type}</code>,
            By: (event) => event.actor_user_id.slice(0, 8),
            To: (event) => event.target_user_id.slice(0, 8),
            When: (event) => <Time at={event.inserted_at} />,
          }}
        />
      </Section>
    </Page>
  );
}

function Users() {
  const [{ q, page }, setView] = useState({ q: "", page: 1 });
  const users = useApi("GET /api/admin/users", { query: { q, page, per_page: pageSize } });
  const me = useMe();
  return (
    <Section title="Accounts" actions={<input type="search" aria-label="Find an account" placeholder="Find an account" value={q} onChange={(event) => setView({ q: event.target.value, page: 1 })} />}>
      <Table
        of={users}
        empty="No account matches."
        columns={{
          Account: (user) => <>{user.email}<small>{user.role}{user.comped && " · free"}</small></>,
          Status: (user) => <Status status={user.suspended ? "disabled" : "active"} label={user.suspended ? "suspended" : user.email_verified ? "active" : "unverified"} />,
          Sandboxes: (user) => `${user.active_sandboxes} of ${user.max_concurrent_sandboxes}`,
          Credit: (user) => dollars(user.credit_balance_cents),
          Active: (user) => <Time at={user.last_activity_at} />,
        }}
        actions={(user) => (
          <>
            <ManageButton user={user} />
            {user.id !== me?.id && <Delete confirm={`All that ${user.email} holds is destroyed. This cannot be undone.`} run={() => fountain.call("DELETE /api/admin/users/{id}", { id: user.id })} />}
          </>
        )}
      />
      <div className="actions">
        {page > 1 && <Button label="Previous" onClick={() => setView({ q, page: page - 1 })} />}
        {page * pageSize < (users.data?.meta.total ?? 0) && <Button label="Next" onClick={() => setView({ q, page: page + 1 })} />}
      </div>
    </Section>
  );
}

type Changes = Pick<User, "role" | "suspended" | "comped" | "sandbox_limit_override"> & { cents?: number };

function ManageButton({ user }: { user: User }) {
  const { id } = user;
  const save = async ({ role, suspended, comped, sandbox_limit_override: limit, cents }: Changes) => {
    if (role !== user.role) await fountain.call("POST /api/admin/users/{id}/role", { id, body: { role } });
    if (suspended !== user.suspended) await fountain.call("POST /api/admin/users/{id}/suspend", { id, body: { suspended } });
    if (comped !== user.comped) await fountain.call("POST /api/admin/users/{id}/comp", { id, body: { comped } });
    if (limit !== user.sandbox_limit_override) await fountain.call("POST /api/admin/users/{id}/sandbox-limit", { id, body: { limit } });
    if (cents) await fountain.call("POST /api/admin/users/{id}/credits", { id, body: { cents } });
  };
  return (
    <FormButton
      button={editing}
      title={user.email}
      stored={user}
      submit={save}
      fields={[
        { name: "role", label: "Role", kind: "select", options: ["user", "admin"] },
        { name: "sandbox_limit_override", label: "Sandboxes at once", kind: "number", placeholder: "The server's default", blank: null },
        { name: "cents", label: "Credit to grant, in cents", kind: "number" },
        { name: "comped", label: "Free of charge", kind: "check" },
        { name: "suspended", label: "Suspended", kind: "check" },
      ]}
    />
  );
}
