import { useEffect, useState } from "react";
import { PERSONAS, type Persona } from "./relay/personas.ts";

/** Narrow screens show one at a time, and wide ones the chat or the inbox between the others. */
export const PANES = ["Threads", "Chat", "Inbox", "Inspector"];

export interface Route {
  threadId: string;
  persona: Persona;
  pane: string;
}

/** Kept in the address, so that Back, a reload and a second device all work. */
export function useRoute(): [Route, (change: Partial<Route>) => void] {
  const [route, setRoute] = useState(readRoute);
  useEffect(() => history.replaceState(null, "", addressOf(route)), [route]);
  useEffect(() => {
    const read = (): void => setRoute(readRoute());
    addEventListener("popstate", read);
    return () => removeEventListener("popstate", read);
  }, []);

  function go(change: Partial<Route>): void {
    const next = { ...route, ...change };
    if (addressOf(next) !== location.search) history.pushState(null, "", addressOf(next));
    setRoute(next);
  }
  return [route, go];
}

function readRoute(): Route {
  const query = new URLSearchParams(location.search);
  const persona = PERSONAS.find(({ id }) => id === query.get("as")) ?? PERSONAS[0];
  const pane = PANES.find((name) => name === query.get("pane")) ?? persona.home;
  return { threadId: query.get("thread") || crypto.randomUUID(), persona, pane };
}

function addressOf({ threadId, persona, pane }: Route): string {
  return `?${new URLSearchParams({ thread: threadId, as: persona.id, pane })}`;
}
