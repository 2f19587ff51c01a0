import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";

export interface Listening {
  url: string;
  port: number;
  close(): Promise<void>;
}

export type Handler = (request: IncomingMessage, response: ServerResponse) => Promise<void> | void;

/** Serves on loopback only. Port 0 takes any free one. */
export async function listen(handler: Handler, port = 0): Promise<Listening> {
  const server = createServer({ keepAliveTimeout: 120_000 }, async (request, response) => {
    try {
      await handler(request, response);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else response.writeHead(400).end(error instanceof Error ? error.message : "Bad request");
    }
  });
  await new Promise<void>((resolve, reject) => server.once("error", reject).listen(port, "127.0.0.1", resolve));
  const address = server.address();
  const bound = typeof address === "object" && address ? address.port : port;
  return { url: `http://127.0.0.1:${bound}`, port: bound, close: () => close(server) };
}

/** The port, if it can be had. */
export async function freePort(port = 0): Promise<number | undefined> {
  const probe = await listen(() => {}, port).catch(() => undefined);
  await probe?.close();
  return probe?.port;
}

function close(server: Server): Promise<void> {
  return new Promise((resolve) => {
    server.close(() => resolve());
    server.closeAllConnections();
  });
}
