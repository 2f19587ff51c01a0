/** What Cloudflare gives an isolate, in MB. */
export const ISOLATE_MB = 128;

/**
 * A relay of edition 2 whose process dies, as its isolate would, once its heap passes 128 MB. `options` are those of
 * `subjects.relay`. Buffers are outside the heap, so look at `peakGrowth` too.
 */
export function limitedRelay(subjects, options = {}) {
  return subjects.relay({ edition: 2, v8Flags: [`--max-old-space-size=${ISOLATE_MB}`], ...options });
}
