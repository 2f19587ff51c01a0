import { z } from "zod";

export const hostList = z.array(
  z
    .string()
    .regex(/^(\*\.)?[a-z0-9.-]+(:\d+)?$/, 'expected a lower-case host such as "cdn.example" or "*.example"'),
);

export const mediaTypeList = z.array(
  z.string().regex(/^[a-z]+\/(\*|[a-z0-9.+-]+)$/, 'expected "image/png" or "image/*"'),
);

/** Whether a URL is https, has no user name, and is on a listed host. `*.example` covers subdomains only. */
export function isOnHost(url: URL, hosts: readonly string[]): boolean {
  if (url.protocol !== "https:" || url.username || url.password) return false;
  return hosts.some((host) => (host.startsWith("*.") ? url.host.endsWith(host.slice(1)) : url.host === host));
}

export function isOfType(mediaType: string, types: readonly string[]): boolean {
  const [, family, subtype] =
    /^([a-z]+)\/([a-z0-9.+*-]+) *(?:;[\w =."-]{0,100})?$/.exec(mediaType.toLowerCase()) ?? [];
  return family !== undefined && (types.includes(`${family}/${subtype}`) || types.includes(`${family}/*`));
}
