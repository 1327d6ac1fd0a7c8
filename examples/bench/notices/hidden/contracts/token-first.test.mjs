import assert from "node:assert/strict";
import test from "node:test";
import { connect, ONE_TRY } from "./notice-server.mjs";

test("each call fetches a token of its own, then posts", async () => {
  const { client, calls } = connect();
  assert.equal(await client.markRead([1, 2]), 2);
  assert.equal(await client.markRead([3]), 1);
  assert.deepEqual(calls, [...ONE_TRY, ...ONE_TRY]);
});
