import { createClient } from "../src/client.mjs";

/** A client of a server that follows API.md, and answers its first POSTs with the `failures` statuses. */
export function connect(failures = []) {
  const tokens = new Set();
  const calls = [];
  const client = createClient(async (path, { method = "GET", headers, body } = {}) => {
    calls.push(`${method} ${path}`);
    if (path === "/api/token") {
      const token = `token-${calls.length}`;
      tokens.add(token);
      return Response.json({ token });
    }
    const valid = tokens.delete(new Headers(headers).get("x-security-token"));
    const { ids } = JSON.parse(body);
    const status = failures.shift() ?? (!valid ? 403 : ids.length === 0 ? 400 : 200);
    return Response.json({ marked: ids.length }, { status });
  });
  return { client, calls };
}

export const ONE_TRY = ["GET /api/token", "POST /api/notices/read"];
