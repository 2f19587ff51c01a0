import { type ReactNode, useEffect, useState } from "react";
import icon from "../icon.svg";
import { cutNetwork, restartRelay, restoreNetwork } from "../relay/network.ts";
import { PERSONAS } from "../relay/personas.ts";
import { PANES, type Route } from "../route.ts";

interface Props {
  route: Route;
  go(change: Partial<Route>): void;
  /** How many requests are in the inbox. */
  waiting: number;
}

/** The tabs and the switches. On a narrow screen the switches fold into a menu. */
export function Top({ route: { persona, pane }, go, waiting }: Props): ReactNode {
  const [isCut, setCut] = useState(false);
  const [isRestarting, setRestarting] = useState(false);
  const [theme, setTheme] = useState(() => localStorage.getItem("theme") ?? "system");
  useEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);

  function toggleNetwork(): void {
    (isCut ? restoreNetwork : cutNetwork)();
    setCut(!isCut);
  }

  function restart(): void {
    setRestarting(true);
    restartRelay().finally(() => setRestarting(false));
  }

  function signIn(next = persona): void {
    go({ persona: next, pane: next.home });
  }

  // A menu that stays open would cover what the switch is meant to show.
  const closing = { type: "button", popoverTarget: "switches", popoverTargetAction: "hide" } as const;
  return (
    <header className="top">
      <h1>
        <img src={icon} alt="" width={26} height={26} /> <span>agui-relay console</span>
      </h1>
      <nav className="panes" aria-label="Panes">
        {PANES.map((name) => (
          <button
            key={name}
            type="button"
            name={name}
            aria-current={name === pane}
            onClick={() => go({ pane: name })}
          >
            {name} {name === "Inbox" && waiting > 0 && <span className="count">{waiting}</span>}
          </button>
        ))}
      </nav>
      <button
        type="button"
        className="relay-button menu"
        aria-label="Switches"
        data-on={isCut}
        popoverTarget="switches"
      >
        ☰
      </button>
      <div id="switches" popover="auto">
        <button {...closing} className="relay-button" data-on={isCut} onClick={toggleNetwork}>
          {isCut ? "Restore network" : "Cut network"}
        </button>
        <button {...closing} className="relay-button" aria-disabled={isRestarting} onClick={restart}>
          {isRestarting ? "Restarting…" : "Restart relay"}
        </button>
        <button
          {...closing}
          className="relay-button"
          onClick={() => open(location.href, "_blank", "popup,noopener,width=420,height=800")}
        >
          Second device
        </button>
        <select
          className="relay-button"
          aria-label="Signed in as"
          value={persona.id}
          onChange={({ target }) => signIn(PERSONAS[target.selectedIndex])}
        >
          {PERSONAS.map(({ id, label }) => (
            <option key={id} value={id}>
              As {label}
            </option>
          ))}
        </select>
        <select
          className="relay-button"
          aria-label="Theme"
          value={theme}
          onChange={({ target }) => setTheme(target.value)}
        >
          <option value="system">Auto theme</option>
          <option value="light">Light</option>
          <option value="dark">Dark</option>
        </select>
      </div>
    </header>
  );
}
