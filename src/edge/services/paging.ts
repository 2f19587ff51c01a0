import { RelayError } from "../../base/errors.ts";

const PAGE_SIZE = { usual: 50, largest: 200 };

export interface Paging {
  /** Entries to a page. Default: 50. At most 200. */
  limit?: number | undefined;
  /** The `nextPage` of an earlier answer. */
  page?: string | undefined;
}

export function pageSize({ limit = PAGE_SIZE.usual }: Paging): number {
  if (!Number.isInteger(limit) || limit < 1 || limit > PAGE_SIZE.largest)
    throw new RelayError("invalid_input", `?limit must be a whole number from 1 to ${PAGE_SIZE.largest}.`);
  return limit;
}

export function invalidPage(): RelayError {
  return new RelayError("invalid_input", "?page must be the nextPage of an earlier answer.");
}
