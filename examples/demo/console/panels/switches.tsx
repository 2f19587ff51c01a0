import { type ReactNode, useEffect, useState } from "react";
import type { Network } from "../relay/network.ts";
import { PERSONAS, type Persona } from "../relay/personas.ts";

interface Props {
  network: Network;
  persona: Persona;
  onPersona(persona: Persona): void;
}

export function Switches({ network, persona, onPersona }: Props): ReactNode {
  const [isCut, setCut] = useState(false);
  const [theme, setTheme] = useState(() => localStorage.getItem("theme") ?? "system");
  useEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);

  function toggleNetwork(): void {
    if (isCut) network.restore();
    else network.cut();
    setCut(!isCut);
  }

  return (
    <div className="switches">
      <button type="button" className={isCut ? "danger" : undefined} onClick={toggleNetwork}>
        {isCut ? "Restore network" : "Cut network"}
      </button>
      <button
        type="button"
        onClick={() => open(location.href, "_blank", "popup,noopener,width=420,height=800")}
      >
        Second device
      </button>
      <select
        aria-label="Signed in as"
        value={persona.id}
        onChange={({ target }) => onPersona(PERSONAS[target.selectedIndex] ?? persona)}
      >
        {PERSONAS.map(({ id, label }) => (
          <option key={id} value={id}>
            As {label}
          </option>
        ))}
      </select>
      <select aria-label="Theme" value={theme} onChange={({ target }) => setTheme(target.value)}>
        <option value="system">Auto theme</option>
        <option value="light">Light</option>
        <option value="dark">Dark</option>
      </select>
    </div>
  );
}
