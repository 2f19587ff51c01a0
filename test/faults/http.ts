import { Pool } from "undici";

/** A web stream that hangs up as soon as it is cancelled, even with a read pending. */
function webStreamOf(body) {
  const chunks = body[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel() {
      body.on("error", () => {}).destroy();
    },
  });
}

/** As much of `fetch` as `Client` uses. A step makes about ten requests, and the whole of it is slow. */
export function connectTo(origin) {
  // Idle connections are dropped long before workerd would, or a busy machine could reuse a closed one.
  const pool = new Pool(origin, { keepAliveTimeout: 500 });
  async function fetch(path, { method = "GET", ...init } = {}) {
    const { statusCode: status, body } = await pool.request({ path, method, ...init });
    let stream = null;
    return {
      status,
      ok: status >= 200 && status < 300,
      text: () => body.text(),
      json: () => body.json(),
      get body() {
        stream ??= webStreamOf(body);
        return stream;
      },
    };
  }
  return { fetch, close: () => pool.destroy() };
}
