import type { Schemas } from "fountain-sdk";
import { fountain, useApi } from "../lib/api";
import { Status, Time } from "../ui/bits";
import { Form } from "../ui/Form";
import { Page, Section } from "../ui/Page";
import { Table } from "../ui/Table";
import { toast } from "../ui/toast";

const categories = [["bug", "Something is broken"], ["stuck", "An agent is stuck"], ["question", "A question"], ["idea", "An idea"], ["other", "Something else"]] as const;

export function Support() {
  const reports = useApi("GET /api/support/reports");
  return (
    <Page title="Report a problem" about="It goes to whoever runs this server.">
      <div className="card">
        <Form<Schemas["SupportReportInput"]>
          key={reports.data?.data[0]?.id} // a report that has gone leaves a clean form
          submitLabel="Send"
          fields={[
            { name: "category", label: "About", kind: "select", options: [...categories] },
            { name: "message", label: "What happened?", kind: "prose", required: true },
            { name: "screenshot", label: "Screenshot", kind: "image" },
          ]}
          submit={(body) => fountain.call("POST /api/support/reports", { body: { ...body, client: "web" } }).then(() => toast("Thank you. It has been sent."))}
        />
      </div>
      <Section title="Your reports">
        <Table of={reports} empty="None yet." columns={{ Report: (one) => one.message.slice(0, 200), Status: (one) => <Status status={one.status} />, Sent: (one) => <Time at={one.inserted_at} /> }} />
      </Section>
    </Page>
  );
}
