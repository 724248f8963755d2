import type { Schemas } from "fountain-sdk";
import { useState } from "react";
import { Button } from "../../ui/Button";

export function RawLog({ events }: { events: readonly Schemas["Event"][] }) {
  const [most, setMost] = useState(200);
  return (
    <div className="raw-log">
      {events.slice(-most).toReversed().map((event) => (
        <p key={event.id}>
          <small>{event.id} · {event.ts.slice(11, 23)} · {event.stream || `${event.stage}/${event.state}`}</small>
          <code>{event.data.slice(0, 4000)}</code>
        </p>
      ))}
      {events.length > most && <Button label="Show earlier" tone="quiet" onClick={() => setMost(most + 500)} />}
    </div>
  );
}
