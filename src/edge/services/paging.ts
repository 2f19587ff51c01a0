import { RelayError } from "../../base/errors.ts";

const USUAL_PAGE = 50;
export const LARGEST_PAGE = 200;

export interface Paging {
  /** Entries to a page. Default: 50. At most 200. */
  limit?: number | undefined;
  /** The `nextPage` of an earlier answer. */
  page?: string | undefined;
}

export function pageSize({ limit = USUAL_PAGE }: Paging): number {
  if (!Number.isInteger(limit) || limit < 1 || limit > LARGEST_PAGE)
    throw new RelayError("invalid_input", `?limit must be a whole number from 1 to ${LARGEST_PAGE}.`);
  return limit;
}

export function invalidPage(): RelayError {
  return new RelayError("invalid_input", "?page must be the nextPage of an earlier answer.");
}

/** For lists that are paged by a number. The letter keeps one list's token from fitting another. */
export function pageToken(letter: string, next: number | null): string | null {
  return next === null ? null : `${letter}${next}`;
}

export function parsePageToken(letter: string, { page }: Paging): number | null {
  if (!page) return null;
  if (page[0] !== letter || !/^\d{1,15}$/.test(page.slice(1))) throw invalidPage();
  return Number(page.slice(1));
}
