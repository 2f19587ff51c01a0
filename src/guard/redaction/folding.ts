/** The zeros of the Arabic, Persian, Devanagari, Bengali and Thai digits, which phone keyboards type. */
const ZEROS = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50];

/** Includes the marks of writing direction that phones put around a copied number. */
export function isInvisible(unit: number): boolean {
  if (unit < 0x200b) return unit === 0xad || unit === 0x61c;
  if (unit <= 0x200f || (unit >= 0x202a && unit <= 0x202e)) return true;
  return unit === 0x2060 || (unit >= 0x2066 && unit <= 0x2069) || unit === 0xfeff;
}

/**
 * The ASCII equivalent of a full-width character, of another script's digit, or of a typographic space, dash or
 * quote. Rules see only that.
 */
export function fold(unit: number): number {
  if (unit >= 0xff01 && unit <= 0xff5e) return unit - 0xfee0;
  if (unit >= 0x660 && unit <= 0xe59) {
    for (const zero of ZEROS) if (unit >= zero && unit <= zero + 9) return unit - zero + 0x30;
    return unit;
  }
  if (unit === 0xa0 || unit === 0x202f || (unit >= 0x2000 && unit <= 0x200a) || unit === 0x3000) return 0x20;
  if ((unit >= 0x2010 && unit <= 0x2013) || unit === 0x2212) return 0x2d;
  if (unit === 0x2018 || unit === 0x2019) return 0x27;
  return unit === 0x201c || unit === 0x201d ? 0x22 : unit;
}

/** Makes a pattern that was written with such characters match the folded text. */
export function foldPattern(pattern: string): string {
  return pattern.replace(/[^\0-~]/g, (char) => {
    const unit = char.charCodeAt(0);
    return fold(unit) === unit ? char : `\\x${fold(unit).toString(16)}`;
  });
}
