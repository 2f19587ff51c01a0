// One file, so that every test of the console shares one browser and one relay.
import "./console/approvals.ts";
import "./console/approvers.ts";
import "./console/reading.ts";
import "./console/messages.ts";
import "./console/threads.ts";
import "./console/content.ts";
import "./console/screens.ts";
import "./console/network.ts";
