import type { Schemas } from "fountain-sdk";
import { fountain, useAgents, useApi } from "../lib/api";
import { count, dollars, nameIn } from "../lib/format";
import { Action } from "../ui/Button";
import { Await, Empty, Page, Section } from "../ui/Page";

type Conversation = Schemas["Conversation"];

const days = 30;
const tokensOf = (some: Conversation[]) => some.reduce((sum, { usage_total }) => sum + usage_total.input + usage_total.output, 0);
const turnsOf = (some: Conversation[]) => some.reduce((sum, { turn_count }) => sum + turn_count, 0);

export function Usage() {
  const billing = useApi("GET /api/account/billing").data?.data; // refused on a server that charges nothing
  const recent = useApi("GET /api/conversations", { query: { limit: 500 } });
  return (
    <Page title="Usage and billing" about={billing ? undefined : "This server charges nothing. Models are billed by their vendors."}>
      {billing && <Credit billing={billing} />}
      <Await of={recent}>
        {({ data, meta }) =>
          data.length === 0 ? (
            <Empty>There is nothing to chart until an agent has run.</Empty>
          ) : (
            <>
              <Section title="Tokens" about={`By the day on which each conversation began${meta.has_more ? ", for the 500 most recently active" : ""}.`}><Daily conversations={data} measure={tokensOf} /></Section>
              <Section title="Turns"><Daily conversations={data} measure={turnsOf} /></Section>
              <Section title="Tokens by agent"><ByAgent conversations={data} /></Section>
            </>
          )
        }
      </Await>
    </Page>
  );
}

function Credit({ billing: { credits, usage, comped, sandbox_cap } }: { billing: Schemas["Billing"] }) {
  const buy = async (cents: number) => location.assign((await fountain.data("POST /api/account/billing/credits/checkout", { body: { cents } })).url);
  const figures = {
    Balance: comped ? "Free" : dollars(credits.balance_cents),
    "Spent this period": dollars(usage.credit_burned_cents),
    "Turn hours": usage.turn_hours.toFixed(1),
    "Sandboxes at once": sandbox_cap,
  };
  return (
    <Section title="Credit" about={`An hour of turns costs ${dollars(credits.turn_hour_cents)}.`} actions={!comped && credits.packs_cents.map((cents) => <Action key={cents} label={`Add ${dollars(cents)}`} run={() => buy(cents)} />)}>
      <dl className="figures">
        {Object.entries(figures).map(([name, figure]) => <div key={name} className="card"><dt>{name}</dt><dd>{figure}</dd></div>)}
      </dl>
    </Section>
  );
}

function Daily({ conversations, measure }: { conversations: Conversation[]; measure: (some: Conversation[]) => number }) {
  const dayOf = (time: number) => new Date(time).toLocaleDateString(undefined, { year: "numeric", month: "short", day: "numeric" });
  const begun = conversations.map((c) => dayOf(Date.parse(c.inserted_at)));
  const bars = Array.from({ length: days }, (_, i) => dayOf(new Date().setDate(new Date().getDate() - days + 1 + i))).map((day) => ({
    day,
    value: measure(conversations.filter((_, i) => begun[i] === day)),
  }));
  const most = Math.max(1, ...bars.map(({ value }) => value));
  return (
    <figure className="card chart">
      <small>{count(most)}</small>
      <div className="columns" role="img" aria-label={bars.filter(({ value }) => value > 0).map(({ day, value }) => `${day}: ${value}`).join(", ") || "None"}>
        {bars.map(({ day, value }) => <i key={day} title={`${day}: ${value.toLocaleString()}`} style={{ height: `${(100 * value) / most}%` }} />)}
      </div>
      <figcaption><small>{bars[0]?.day}</small><small>Today</small></figcaption>
    </figure>
  );
}

function ByAgent({ conversations }: { conversations: Conversation[] }) {
  const agents = useAgents();
  const rows = [...new Set(conversations.map(({ agent_id }) => agent_id))]
    .map((id) => ({ id, tokens: tokensOf(conversations.filter(({ agent_id }) => agent_id === id)) }))
    .sort((a, b) => b.tokens - a.tokens);
  return (
    <div className="card shares">
      {rows.slice(0, 12).map(({ id, tokens }) => (
        <label key={id}>
          <span className="clip">{nameIn(agents, id) ?? "Deleted agents"}</span>
          <progress value={tokens} max={rows[0]?.tokens || 1} />
          <small>{count(tokens)}</small>
        </label>
      ))}
    </div>
  );
}
