import { describe, expect, it } from "vitest";
import { until } from "../support/client.ts";
import { mount } from "../support/hook.ts";
import { queueing, texts } from "../support/queueing.ts";
import { ids, sender, TRANSPORTS, turn } from "../support/relay-agents.ts";

const FIXED = { id: "m", role: "user", content: "Fixed" };
const RESENDS = {
  send: (device) => sender(device).send("Fixed", { id: "m" }),
  addMessage(device) {
    device.addMessage(FIXED);
    return device.runAgent();
  },
  addMessages(device) {
    device.addMessages([FIXED]);
    return device.runAgent();
  },
  setMessages(device) {
    device.setMessages([...device.messages, FIXED]);
    return device.runAgent();
  },
  "another device": (_, relay) => sender(relay.device()).send("Fixed", { id: "m" }),
};

describe.each(TRANSPORTS)("the id of a message that was taken back, over %s", (transport) => {
  describe.each(["during", "after"])("%s the followed run", (when) => {
    it.each(Object.keys(RESENDS))("can be used again by %s", async (how) => {
      const relay = await queueing(transport);
      const first = turn(relay.device(), "u1");
      const end = await relay.begin();
      const device = relay.device();
      const screen = await mount(device);
      await screen.shows({ text: "One, " });
      await sender(device).send("Typo", { id: "m" });
      await sender(device).takeBack("m");
      if (when === "after") {
        end();
        await first;
        await screen.shows({ isRunning: false });
      }
      const resent = RESENDS[how](device, relay);
      if (when === "during") {
        await relay.holds(1);
        end();
      }
      await Promise.all([resent, relay.answer("a2")]);
      await until(() => ids(device).includes("a2") && !device.isRunning);
      expect(ids(device)).toEqual(["u1", "a1", "m", "a2"]);
      await Promise.all([sender(device).send("Next", { id: "u3" }), relay.answer("a3")]);
      await until(() => ids(device).includes("a3") && !device.isRunning);
      expect(relay.inputs[1].messages.at(-1)).toMatchObject(FIXED);
      for (const holder of [device, await relay.threads.get("t")])
        expect(texts(holder).slice(1)).toEqual(["One, two.", "Fixed", "a2", "Next", "a3"]);
      expect(sender(device).queued).toEqual([]);
    });
  });
});
