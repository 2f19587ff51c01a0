import { useEffect, useState } from "react";
import { PERSONAS, type Persona } from "./relay/personas.ts";

export interface Place {
  threadId: string;
  persona: Persona;
}

/** Kept in the address, so that a reload or a second device opens the same thread. */
export function usePlace(): [Place, (change: Partial<Place>) => void] {
  const [place, setPlace] = useState(readPlace);
  useEffect(() => {
    history.replaceState(null, "", `?${new URLSearchParams({ thread: place.threadId, as: place.persona.id })}`);
  }, [place]);
  return [place, (change) => setPlace((current) => ({ ...current, ...change }))];
}

function readPlace(): Place {
  const query = new URLSearchParams(location.search);
  return {
    threadId: query.get("thread") || crypto.randomUUID(),
    persona: PERSONAS.find(({ id }) => id === query.get("as")) ?? PERSONAS[0],
  };
}
