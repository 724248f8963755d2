import { fountain, useApi } from "../lib/api";
import { Delete, Status, Time } from "../ui/bits";
import { Page } from "../ui/Page";
import { Table } from "../ui/Table";

export function Runners() {
  return (
    <Page title="Runners" about="Machines of your own that serve sandboxes. They dial out, so they need no open port.">
      <Table
        of={useApi("GET /api/runners")}
        empty={<>No runners yet. On the machine, sign the command in and run <code>fountain runner</code>.</>}
        columns={{
          Name: (runner) => <>{runner.name}<small>{runner.os} {runner.arch}</small></>,
          Status: (runner) => <Status status={runner.online ? "online" : "offline"} />,
          Seen: (runner) => <Time at={runner.last_seen_at} />,
        }}
        actions={({ id, name }) => <Delete confirm={`${name} is forgotten, and its sandboxes cannot be reached.`} run={() => fountain.call("DELETE /api/runners/{id}", { id })} />}
      />
    </Page>
  );
}
