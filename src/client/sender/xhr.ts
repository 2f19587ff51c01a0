/** What `fetch` is given for an upload. The platform's `fetch` ignores the extra key. */
export interface UploadInit extends RequestInit {
  /** Takes the share of the body that has been sent, from 0 to 1. */
  onUploadProgress?(progress: number): void;
}

/**
 * `fetch`, but an upload goes by `XMLHttpRequest` where there is one, since only that reports its progress. It is the
 * default. If you give the client a `fetch` of your own, call this one from it.
 */
export function fetchWithProgress(url: string, init: UploadInit): Promise<Response> {
  const { method = "POST", body, credentials, signal, onUploadProgress } = init;
  if (!onUploadProgress || !(body instanceof Blob) || typeof XMLHttpRequest === "undefined")
    return fetch(url, init);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.withCredentials = credentials === "include";
    new Headers(init.headers).forEach((value, name) => {
      request.setRequestHeader(name, value);
    });
    request.upload.onprogress = ({ loaded, total }) => onUploadProgress(total > 0 ? loaded / total : 0);
    request.onload = () => resolve(responseOf(request));
    request.onerror = request.onabort = () => reject(new TypeError("The upload was cut off."));
    if (signal?.aborted) return reject(new TypeError("The upload was cut off."));
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

function responseOf(request: XMLHttpRequest): Response {
  const headers = new Headers();
  for (const line of request.getAllResponseHeaders().split("\r\n")) {
    const colon = line.indexOf(":");
    if (colon > 0) headers.append(line.slice(0, colon), line.slice(colon + 1).trim());
  }
  return new Response(request.responseText || null, { status: request.status, headers });
}
