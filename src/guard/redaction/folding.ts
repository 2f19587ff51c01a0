export function isInvisible(unit: number): boolean {
  return (unit >= 0x200b && unit <= 0x200f) || unit === 0x2060 || unit === 0xfeff || unit === 0xad;
}

/**
 * The ASCII equivalent of a full-width character, or of a typographic space, dash or quote. Rules see only
 * that.
 */
export function fold(unit: number): number {
  if (unit >= 0xff01 && unit <= 0xff5e) return unit - 0xfee0;
  if (unit === 0xa0 || unit === 0x202f || unit === 0x2009 || unit === 0x3000) return 0x20;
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
