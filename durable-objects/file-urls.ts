// A file's URL stands in for a token, since neither an <img> nor a model provider can send one. It opens that one file,
// for a short time. The edge checks it, so that nobody without one can make the relay wake an object.

import { digest, hmac } from "../src/base/digest.ts";
import type { Config } from "../src/config/config.ts";

/** URLs that are made within one such part of their lifetime are the same, so that browsers can cache them. */
const STEPS = 4;

export interface FileAccess {
  /** The name of the thread's object. */
  thread: string;
  file: string;
  /** In seconds since the epoch. */
  expires: number;
}

/** Of a URL that is made now. Between three quarters and all of `fileUrlSeconds` away. */
export function nextExpiry({ limits }: Config): number {
  const step = limits.fileUrlSeconds / STEPS;
  return Math.floor((Math.floor(Date.now() / 1000 / step) + STEPS) * step);
}

export function filePath(access: FileAccess, { signingKey: [{ d = "" }] }: Config): string {
  const { thread, file, expires } = access;
  return `/v1/files/${thread}/${file}?expires=${expires}&signature=${signatureOf(access, d)}`;
}

/** By any key that still has its private part, so that URLs outlive a rotation. */
export function isSigned(access: FileAccess, signature: string, { signingKey }: Config): boolean {
  // Digests are compared, so that the time which that takes says nothing about the signature.
  return signingKey.some(({ d }) => d !== undefined && digest(signatureOf(access, d)) === digest(signature));
}

function signatureOf({ thread, file, expires }: FileAccess, secret: string): string {
  const mac = hmac(hmac(secret, "agui-relay file URL"), JSON.stringify([thread, file, expires]));
  return mac.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
