import assert from "node:assert/strict";
import test from "node:test";
import { connect, ONE_TRY } from "./notice-server.mjs";

test("an expired token is replaced", async () => {
  assert.equal(await connect([403]).client.markRead([1]), 1);
});

test("a second refusal is final", async () => {
  const { client, calls } = connect([403, 403]);
  await assert.rejects(client.markRead([1]));
  assert.deepEqual(calls, [...ONE_TRY, ...ONE_TRY]);
});

test("other failures are not tried again", async () => {
  const { client, calls } = connect([500]);
  await assert.rejects(client.markRead([1]));
  assert.deepEqual(calls, ONE_TRY);
});
