import { z } from "zod";
import { isObject, type JsonObject } from "../base/json.ts";

export const name = z.string().min(1);
export const names = z.array(name);
export const jsonObject = z.custom<JsonObject>(isObject, "expected an object");
export const jurisdiction = z.enum(["eu", "us", "fedramp", "fedramp-high"]);
export const headerName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "expected a header or cookie name");

export const httpUrl = z.string().refine((text) => {
  const url = URL.parse(text);
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password;
}, "expected an http(s) URL without a user name or password");

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export const secureUrl = httpUrl.refine((text) => {
  const url = URL.parse(text);
  return !url || url.protocol === "https:" || LOOPBACK.test(url.hostname);
}, "expected https, except on loopback");

export function hook<Hook extends (...args: never[]) => unknown>(): z.ZodType<Hook, Hook> {
  return z.custom<Hook>((value) => typeof value === "function", "expected a function");
}

export const origin = z.string().refine((text) => {
  const url = URL.parse(text);
  return url !== null && `${url.protocol}//${url.host}` === text && !text.includes("*");
}, 'expected an exact origin such as "https://app.example", with no path or wildcard');
