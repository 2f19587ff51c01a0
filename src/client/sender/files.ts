import type { ContentPart } from "@ag-ui/core";
import type { RelayAgent } from "../agent.ts";
import type { Attempt } from "../attempt.ts";
import { aborted, hasCode } from "../error.ts";
import { DEFAULT_STALL_MS, type Endpoint, threadUrl } from "../options.ts";
import { requestJson, withRetries } from "../retry.ts";
import { fetchWithProgress } from "./xhr.ts";

/** Where nothing reports progress, an upload slower than this counts as cut. */
const SLOWEST_BYTES_PER_MS = 16;
/** A URL with less time left is renewed. It allows for a slow download, and for a clock that is behind. */
const RENEW_WITHIN_MS = 10 * 60_000;
const STORED_FILE = /\/v1\/files\/[^/?]+\/([\w-]+)\?(?:.*&)?expires=(\d+)/;
const BASE64_CHUNK_BYTES = 3 * 4096;

/** The relay's answer about a stored file. */
interface StoredFile {
  url: string;
  part: ContentPart;
}

export interface UploadOptions {
  /** Default: the name of a `File`. */
  name?: string;
  signal?: AbortSignal;
  /** Takes a number from 0 to 1. It falls back when the upload starts again after a cut. */
  onProgress?(progress: number): void;
}

/**
 * A thread's files.
 *
 * @example
 * const part = await new Files(agent).upload(photo, { onProgress });
 * agent.addMessage({ id, role: "user", content: [{ type: "text", text: "What is this?" }, part] });
 */
export class Files {
  readonly #agent: RelayAgent;
  /** By file id. */
  readonly #renewed = new Map<string, string>();
  #relayStoresNone = false;

  constructor(agent: RelayAgent) {
    this.#agent = agent;
  }

  /**
   * Gives the content part that stands for the file. It is retried like any request, and rejects if it is refused. If
   * the relay stores no files, the part holds the bytes.
   */
  async upload(file: Blob, options: UploadOptions = {}): Promise<ContentPart> {
    const { name = nameOf(file), signal, onProgress } = options;
    const stored = this.#relayStoresNone ? undefined : await this.#store(file, options);
    const part = stored?.part ?? (await inlinePart(file));
    if (signal?.aborted) throw aborted();
    onProgress?.(1);
    // The name is not sent with the upload, since URLs reach logs.
    return name ? { ...part, metadata: { filename: name } } : part;
  }

  /** A working URL for a stored file. It is the same if it has time left, or is not a stored file's. */
  async renew(url: string): Promise<string> {
    const id = STORED_FILE.exec(url)?.[1];
    if (!id) return url;
    const good = [url, this.#renewed.get(id) ?? ""].find(hasTimeLeft);
    if (good) return good;
    const fresh = await requestJson<StoredFile>(this.#agent.endpoint, "GET", `${this.#url}/${id}`);
    this.#renewed.set(id, fresh.url);
    return fresh.url;
  }

  async #store(file: Blob, { signal, onProgress }: UploadOptions): Promise<StoredFile | undefined> {
    const { endpoint } = this.#agent;
    const { fetch: send = fetchWithProgress, stallMs = DEFAULT_STALL_MS } = endpoint;
    let current: Attempt;
    const options: Endpoint = {
      ...endpoint,
      stallMs: stallMs + file.size / SLOWEST_BYTES_PER_MS,
      fetch(target, init) {
        const attempt = current;
        const onUploadProgress = (progress: number): void => {
          if (attempt.signal.aborted) return;
          attempt.stallMs = stallMs;
          attempt.touch();
          // Each try starts from the first byte, so one that got halfway still counts towards giving up.
          attempt.progressed = false;
          onProgress?.(progress);
        };
        return send(target, Object.assign(init, { onUploadProgress }));
      },
    };
    const post = async (attempt: Attempt): Promise<StoredFile> => {
      current = attempt;
      onProgress?.(0);
      return (await attempt.request("POST", this.#url, file, ["Content-Type", typeOf(file)])).json();
    };
    try {
      return await withRetries(options, post, signal);
    } catch (error) {
      const isOff = hasCode(error, "invalid_input") && error.details.setting === "attachments.store";
      // An earlier release has no such route.
      if (!isOff && !(hasCode(error, "not_found") && !error.details.missing)) throw error;
      this.#relayStoresNone = true;
      return undefined;
    }
  }

  get #url(): string {
    return `${threadUrl(this.#agent.endpoint, this.#agent.threadId)}/files`;
  }
}

export function nameOf(file: Blob): string {
  return "name" in file && typeof file.name === "string" ? file.name : "";
}

function typeOf({ type }: Blob): string {
  return type || "application/octet-stream";
}

function hasTimeLeft(url: string): boolean {
  return Number(STORED_FILE.exec(url)?.[2]) * 1000 - Date.now() > RENEW_WITHIN_MS;
}

async function inlinePart(file: Blob): Promise<ContentPart> {
  const mimeType = typeOf(file);
  return {
    type: (["image", "audio", "video"] as const).find((kind) => mimeType.startsWith(`${kind}/`)) ?? "document",
    source: { type: "data", value: await base64Of(file), mimeType },
  };
}

/** React Native's `Blob` can be read only by a `FileReader`, which Node lacks. */
async function base64Of(file: Blob): Promise<string> {
  if (typeof FileReader !== "undefined")
    return new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve(String(reader.result).split(";base64,").pop() ?? "");
      reader.onerror = () => reject(reader.error);
      reader.readAsDataURL(file);
    });
  const bytes = new Uint8Array(await file.arrayBuffer());
  let base64 = "";
  for (let start = 0; start < bytes.length; start += BASE64_CHUNK_BYTES)
    base64 += btoa(String.fromCharCode(...bytes.subarray(start, start + BASE64_CHUNK_BYTES)));
  return base64;
}
