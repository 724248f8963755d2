import { Menu, Search } from "lucide-react";
import { Component, lazy, type ReactNode, Suspense, useEffect, useState } from "react";
import { SWRConfig } from "swr";
import { loadingRules, useAgents, useMe } from "../lib/api";
import { useLiveLists } from "../lib/live";
import { useLocation } from "../lib/router";
import { Button } from "../ui/Button";
import { Empty, Loading } from "../ui/Page";
import { Toasts } from "../ui/toast";
import { Palette } from "./Palette";
import { places } from "./places";
import { ShortcutHelp, useShortcuts } from "./shortcuts";
import { Sidebar } from "./Sidebar";

const Onboarding = lazy(() => import("./Onboarding"));

export function App() {
  return (
    <SWRConfig value={loadingRules}>
      <Shell />
      <Toasts />
    </SWRConfig>
  );
}

function Shell() {
  const { section, id } = useLocation();
  const [overlay, setOverlay] = useState<"palette" | "help" | "menu">();
  const close = () => setOverlay(undefined);
  const online = useLiveLists();
  useShortcuts(setOverlay);
  useEffect(close, [section, id]);

  const [me, agents] = [useMe(), useAgents()];
  const isNew = section === "" && me?.onboarding_completed === false && agents?.length === 0;
  useEffect(() => {
    if (isNew) location.replace("#/welcome");
  }, [isNew]);

  const Shown = section === "welcome" ? Onboarding : places.find((place) => place.section === (section || "c"))?.page;
  return (
    <div className={`shell ${overlay === "menu" ? "menu-open" : ""}`}>
      <header className="topbar">
        <Button label="Menu" icon={Menu} bare tone="quiet" pressed={overlay === "menu"} onClick={() => setOverlay(overlay ? undefined : "menu")} />
        <strong>Fountain</strong>
        <Button label="Search" icon={Search} bare tone="quiet" onClick={() => setOverlay("palette")} />
      </header>
      <Sidebar section={section || "c"} onSearch={() => setOverlay("palette")} onLeave={close} />
      <main tabIndex={0}>
        {!online && <p className="offline" role="status">The server cannot be reached. Reconnecting; your agents carry on.</p>}
        <Failsafe key={section}>
          <Suspense fallback={<Loading />}>{Shown ? <Shown id={id} /> : <Empty>There is no such page. <a href="#/c">Go to your conversations.</a></Empty>}</Suspense>
        </Failsafe>
      </main>
      {overlay === "palette" && <Palette onClose={close} />}
      {overlay === "help" && <ShortcutHelp onClose={close} />}
    </div>
  );
}

/** Catches a page that fails, as one does whose files went with an upgrade of the server. */
class Failsafe extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    if (!this.state.error) return this.props.children;
    return (
      <Empty>
        <p>This page could not be shown: {this.state.error.message}</p>
        <Button label="Reload" onClick={() => location.reload()} />
      </Empty>
    );
  }
}
