export const SENSITIVE_KIND = "secret";

/** No sensitive name is longer, so a streaming reader need keep no more of a key than its last part. */
export const KEY_TAIL_CHARS = 64;

const SENSITIVE = new RegExp(
  [
    "(password|passwd|passphrase|secret|credentials?)$",
    "(api|secret|private|signing|encryption|secretaccess)key$",
    "(access|refresh|auth|api|bearer|session)token$",
    "^(idtoken|(proxy)?authorization|(set)?cookie)$",
  ].join("|"),
);

/** Whether a JSON member's name says that its value is a credential, however the name is spelled. */
export function isSensitiveKey(key: string): boolean {
  return SENSITIVE.test(
    key
      .slice(-KEY_TAIL_CHARS)
      .toLowerCase()
      .replace(/[^a-z0-9]/g, ""),
  );
}

/** As a header, `authorization` is a string. As an object it is likelier to be a payment's. */
export function masksObjects(sensitiveKey: string): boolean {
  return !/authorization$/i.test(sensitiveKey);
}
