export { RelayClientError } from "../error.ts";
export { Files, type UploadOptions } from "./files.ts";
export type { Content, MessageStatus, QueuedMessage, SendOptions, Upload } from "./message.ts";
export type { MessageStorage } from "./saved.ts";
export { Sender, type SenderOptions } from "./sender.ts";
export { fetchWithProgress, type UploadInit } from "./xhr.ts";
