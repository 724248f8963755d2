import { type ReactNode, useEffect } from "react";
import type { Loaded } from "../lib/api";
import { Button } from "./Button";

interface Props {
  title: string;
  about?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Fountain`;
  }, [title]);
}

export function Page({ title, about, actions, children }: Props) {
  useTitle(title);
  return (
    <div className="page">
      <header className="heading">
        <div>
          <h1>{title}</h1>
          {about && <p>{about}</p>}
        </div>
        <div className="actions">{actions}</div>
      </header>
      {children}
    </div>
  );
}

export function Section({ title, about, actions, children }: Props) {
  return (
    <section className="section">
      <header className="heading">
        <div>
          <h2>{title}</h2>
          {about && <p>{about}</p>}
        </div>
        <div className="actions">{actions}</div>
      </header>
      {children}
    </section>
  );
}

export function Empty({ children }: { children: ReactNode }) {
  return <div className="empty">{children}</div>;
}

export function Loading() {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

/** Shows what was read once it has come, and until then that it is coming or why it will not. */
export function Await<T>({ of, children }: { of: Loaded<T>; children: (data: T) => ReactNode }) {
  if (of.error) {
    return (
      <div className="empty" role="alert">
        <p>{of.error.message}</p>
        <Button label="Try again" onClick={() => void of.mutate()} />
      </div>
    );
  }
  return of.data === undefined ? <Loading /> : children(of.data);
}
