import { expect, it } from "vitest";
import { useThreads } from "../../src/client/react/hooks.ts";
import { mount, network } from "../support/hook.ts";
import { deployWithAgent, echo, turn } from "../support/relay-agents.ts";

const listed = (...ids) => ({ threads: ids.map((threadId) => ({ threadId })) });

it("useThreads pages, follows runs here and elsewhere, renames, archives and erases", async () => {
  const relay = await deployWithAgent(echo());
  for (const threadId of ["a", "b", "c", "d", "e"]) await turn(relay.device({ threadId }), "u");
  const net = network(true);
  const device = relay.device({ threadId: "a", ...net.options });
  const screen = await mount(device, { pageSize: 2, archived: false }, useThreads);
  await screen.shows({ ...listed("e", "d"), hasMore: true, isLoading: false });
  await screen.view.loadMore();
  await screen.shows({ ...listed("e", "d", "c", "b"), hasMore: true });

  await turn(device, "u2");
  await screen.shows({ threads: [{ threadId: "a", status: "completed" }, {}, {}, {}] });
  await turn(relay.device({ threadId: "f" }), "u");
  net.wake();
  await screen.shows(listed("f", "a", "e", "d"));
  await screen.view.loadMore();
  await screen.shows({ ...listed("f", "a", "e", "d", "c", "b"), hasMore: false });

  const { rename, archive, remove } = screen.view;
  expect(await Promise.all([rename("b", "Bills"), archive("c"), remove("d")])).toEqual([true, true, true]);
  await screen.shows({ threads: [{}, {}, { threadId: "e" }, { threadId: "b", name: "Bills" }] });
  expect(await rename("d", "Gone")).toBe(false);
  await screen.shows({ error: { code: "not_found" } });
});

it("useThreads keeps its list while offline, says so, and asks again by itself", async () => {
  const relay = await deployWithAgent(echo());
  await turn(relay.device({ threadId: "a" }), "u");
  const net = network(true);
  const screen = await mount(relay.device(net.options), { refreshMs: 50 }, useThreads);
  await screen.shows(listed("a"));
  net.isUp = false;
  await screen.shows({ ...listed("a"), error: { code: "gave_up" } });
  await turn(relay.device({ threadId: "b" }), "u");
  net.isUp = true;
  await screen.shows({ ...listed("b", "a"), error: undefined });
});
