import cronstrue from "cronstrue";
import type { Body } from "fountain-sdk";
import { Play } from "lucide-react";
import { fountain, useApi } from "../lib/api";
import { dateTime, fromNow } from "../lib/format";
import { adding, Delete, editing } from "../ui/bits";
import { Action } from "../ui/Button";
import type { Field } from "../ui/fields";
import { FormButton } from "../ui/Form";
import { Table } from "../ui/Table";

type Input = Body<"POST /api/team/{agent_id}/schedules">;

function inWords(cron: string): string | undefined {
  try {
    return cronstrue.toString(cron.trim(), { verbose: true });
  } catch {
    return undefined; // the server says what is wrong with it
  }
}

const fields = (held: (name: string) => unknown): Field[] => [
  { name: "name", label: "Name" },
  { name: "prompt", label: "Prompt", kind: "prose", required: true },
  { name: "cron", label: "When", required: true, options: ["0 9 * * 1-5", "0 * * * *", "@daily", "@weekly"], hint: inWords(held("cron") as string) ?? "Five cron fields: minute, hour, day, month and weekday." },
  { name: "timezone", label: "Time zone", options: Intl.supportedValuesOf("timeZone") },
  { name: "one_off", label: "Run each time on a new machine, outside the thread", kind: "check" },
  { name: "enabled", label: "Enabled", kind: "check" },
];

export function Schedules({ agentId }: { agentId: string }) {
  const { schedules } = fountain.team;
  const fresh = { cron: "0 9 * * 1-5", enabled: true, timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };
  return (
    <>
      <Table
        of={useApi("GET /api/team/{agent_id}/schedules", { agent_id: agentId })}
        empty="No schedules yet. One sends this teammate a prompt at set times."
        columns={{
          Schedule: (one) => <>{one.name ?? one.prompt.slice(0, 80)}<small>{inWords(one.cron) ?? one.cron}, {one.timezone}</small>{one.last_error && <small className="problem">Last run: {one.last_error}</small>}</>,
          "Next run": ({ enabled, next_run_at: next }) => (enabled && next ? <>{fromNow(next)}<small>{dateTime(next)}</small></> : "Paused"),
        }}
        actions={(one) => (
          <>
            <Action label="Run now" icon={Play} bare tone="quiet" done="It has started." run={() => schedules.run(agentId, one.id)} />
            <FormButton<Input> button={editing} title="Edit the schedule" fields={fields} stored={one} submit={(body) => schedules.update(agentId, one.id, body)} />
            <Delete confirm="The schedule is deleted." run={() => schedules.delete(agentId, one.id)} />
          </>
        )}
      />
      <footer>
        <FormButton<Input> button={adding("New schedule")} fields={fields} stored={fresh} submit={(body) => schedules.create(agentId, body)} />
      </footer>
    </>
  );
}
