import { useAgent } from "@copilotkit/react-core/v2";
import { setMayApprove } from "./session.ts";

/** Shared state. The agent writes `balance`, and relay.json lets the app write only `nickname`. */
export function Account() {
  const { agent } = useAgent();
  const { balance, nickname = "" } = agent.state;
  return (
    <section className="account" aria-label="Account">
      <p>
        Balance <b>{typeof balance === "number" ? `EUR ${balance.toFixed(2)}` : "not asked for yet"}</b>
      </p>
      <label>
        Nickname
        {/* Uncontrolled, since CopilotKit reports a change too late to keep the caret in place. */}
        <input
          key={nickname}
          defaultValue={nickname}
          disabled={agent.isRunning}
          onBlur={(event) => agent.setState({ ...agent.state, nickname: event.target.value })}
        />
      </label>
      <label className="switch">
        <input type="checkbox" defaultChecked onChange={(event) => setMayApprove(event.target.checked)} />
        May approve payments
      </label>
    </section>
  );
}
