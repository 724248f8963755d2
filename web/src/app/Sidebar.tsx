import { LogOut, Search, SunMoon } from "lucide-react";
import { Fragment } from "react";
import { useMe } from "../lib/api";
import { Button } from "../ui/Button";
import mark from "./mark.svg";
import { placesFor } from "./places";
import { toggleTheme } from "./theme";

export function Sidebar({ section, onSearch, onLeave }: { section: string; onSearch: () => void; onLeave: () => void }) {
  const me = useMe();
  const places = placesFor(me?.role);
  return (
    <nav className="sidebar" aria-label="Main">
      <a className="brand" href="#/c">
        <img src={mark} alt="" width={22} height={22} />
        Fountain
      </a>
      <button type="button" className="button search" onClick={onSearch}>
        <Search size={15} />
        Search
        <kbd>/</kbd>
      </button>
      <div className="places">
        {places.map((place, i) => (
          <Fragment key={place.section}>
            {place.group !== (places[i - 1]?.group ?? "") && <small>{place.group}</small>}
            <a href={`#/${place.section}`} aria-current={place.section === section ? "page" : undefined} onClick={onLeave}>
              <place.icon size={16} />
              {place.label}
            </a>
          </Fragment>
        ))}
      </div>
      <form className="me" method="post" action="/auth/logout">
        <span className="clip" title={me?.email}>{me?.email}</span>
        <Button label="Switch theme" icon={SunMoon} bare tone="quiet" onClick={toggleTheme} />
        <Button label="Sign out" icon={LogOut} bare tone="quiet" />
      </form>
    </nav>
  );
}
