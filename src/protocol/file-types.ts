// Whether a file's first bytes are those of the type that it is said to have.

/** How much of a file's start is looked at. A PDF's header may be anywhere in it. */
export const HEAD_BYTES = 1024;

/** Each signature, and the types that it may have, as apps and browsers spell them. The first is the usual one. */
const SIGNATURES: [signature: RegExp, usual: string, others: RegExp][] = [
  [/^\x89PNG\r\n/, "image/png", /^image\/(apng|x-png)$/],
  [/^\xff\xd8\xff/, "image/jpeg", /^image\/(jpg|pjpeg)$/],
  [/^GIF8[79]a/, "image/gif", /^$/],
  [/^RIFF.{4}WEBP/s, "image/webp", /^$/],
  [/^BM.{4}\0{4}/s, "image/bmp", /^image\/x-(ms-)?bmp$/],
  [/^(II\*\0|MM\0\*)/, "image/tiff", /^image\/(x-adobe-)?dng$/],
  [/^.{4}ftyp(.{4}){0,8}?avi[fs]/s, "image/avif", /^$/],
  [/^.{4}ftyp(hei|hev|mif1|msf1)/s, "image/heic", /^image\/hei[cf](-sequence)?$/],
  [
    /^.{4}(ftyp|moov\0|mdat\0|wide\0)/s,
    "video/mp4",
    /^(audio|video)\/(mp4|(x-)?m4[av]|mp4a-latm|quicktime|3gpp2?)$/,
  ],
  [/^.E\xdf\xa3/s, "video/webm", /^(audio|video)\/(webm|(x-)?matroska)$/],
  [/^OggS\0/, "audio/ogg", /^(video\/ogg|application\/ogg|audio\/opus)$/],
  [/^R(IFF|F64).{4}WAVE/s, "audio/wav", /^audio\/(x-wav|wave|vnd\.wave)$/],
  [/^fLaC/, "audio/flac", /^audio\/x-flac$/],
  // FF FE begins UTF-16 text.
  [/^(ID3.\0|\xff[\xe2-\xfd])/s, "audio/mpeg", /^audio\/(mp3|(x-)?aac)$/],
  [
    /^PK[^ -~\s]{2}/,
    "application/zip",
    /^application\/(x-zip-compressed|.*(\+zip|officedocument.*|opendocument.*))$/,
  ],
  [/^[^<]*%PDF-\d/, "application/pdf", /^application\/x-pdf$/],
];

/** What a browser says of a file whose extension it does not know. */
const UNKNOWN = ["", "application/octet-stream"];
const TEXT_TYPE = /^text\/|json$|yaml$|xml$/;
const PLAYED_TYPE = /^(image|audio|video)\//;

/** Lower case and without parameters. */
export function bareType(declared: string): string {
  return declared.split(";")[0]?.trim().toLowerCase() ?? "";
}

/**
 * The type to store a file under, or undefined if its bytes are not of the declared one. A picture under another
 * picture's extension gets its true type, since people rename files and model providers refuse the mismatch.
 */
export function checkedType(head: Uint8Array, declared: string): string | undefined {
  const start = String.fromCharCode(...head.subarray(0, HEAD_BYTES));
  const type = bareType(declared);
  const claimed = SIGNATURES.filter(
    ([, usual, others]) => type === usual || (type !== "" && others.test(type)),
  );
  const isText = TEXT_TYPE.test(type);
  // Text may mention a PDF's header.
  const found = SIGNATURES.find(([signature]) => signature.test(isText ? start.slice(0, 16) : start));
  if (found && claimed.includes(found)) return type === "image/jpg" ? found[1] : type;
  if (UNKNOWN.includes(type)) return found?.[1] ?? "application/octet-stream";
  if (found?.[1].startsWith("image/") && type.startsWith("image/")) return found[1];
  if (claimed.length > 0 || (found && isText)) return undefined;
  if (type === "image/svg+xml") return isMarkup(start) ? type : undefined;
  // Nothing is known of this type but that no picture, sound or film is a page, a PDF or an archive.
  const isDocument = isMarkup(start) || found?.[1].startsWith("application/");
  return PLAYED_TYPE.test(type) && isDocument ? undefined : type;
}

/** Whether the guard has nothing to read in a file of this type, and a browser nothing to run. */
export function isOpaque(type: string): boolean {
  return type === "application/pdf" || (PLAYED_TYPE.test(type) && !TEXT_TYPE.test(type));
}

/** Whether `guard.input` reads it. Any type may hold text that is not known to be media or compressed. */
export function mayHoldText(type: string): boolean {
  return !isOpaque(type) && !/zip|officedocument|opendocument/.test(type);
}

function isMarkup(start: string): boolean {
  return /^(\xef\xbb\xbf)?\s*</.test(start);
}
