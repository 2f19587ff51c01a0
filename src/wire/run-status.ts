export const RUN_STATUSES = ["queued", "running", "completed", "interrupted", "cancelled", "failed"] as const;

/** `interrupted` means that the run ended by asking the user something. */
export type RunStatus = (typeof RUN_STATUSES)[number];

/** A thread's status is that of its latest run to have started. */
export const THREAD_STATUSES = RUN_STATUSES.filter((status) => status !== "queued");
export type ThreadStatus = (typeof THREAD_STATUSES)[number];

/** The response header that says `queued` on the stream of a run that has yet to start. */
export const RUN_STATUS_HEADER = "Relay-Run-Status";
