// A bundle repeats an external import for each module that has one, so the client's modules share this one.
export { EventType } from "@ag-ui/core";
