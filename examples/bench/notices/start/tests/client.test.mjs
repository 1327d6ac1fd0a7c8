import assert from "node:assert/strict";
import test from "node:test";
import { createClient } from "../src/client.mjs";

test("unread leaves out what has been read", async () => {
  const notices = [{ id: 1, read: true }, { id: 2, read: false }];
  const client = createClient(async () => Response.json({ notices }));
  assert.deepEqual(await client.unread(), [{ id: 2, read: false }]);
});

test("an error status is thrown", async () => {
  const client = createClient(async () => new Response("", { status: 500 }));
  await assert.rejects(client.unread(), { status: 500 });
});
