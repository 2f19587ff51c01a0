export const RUN_STATUSES = ["queued", "running", "completed", "interrupted", "cancelled", "failed"] as const;

/** `interrupted` means that the run ended by asking the user something. */
export type RunStatus = (typeof RUN_STATUSES)[number];

/** The response header that says `queued` on the stream of a run that has yet to start. */
export const RUN_STATUS_HEADER = "Relay-Run-Status";
