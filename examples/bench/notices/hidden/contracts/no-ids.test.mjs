import assert from "node:assert/strict";
import test from "node:test";
import { connect } from "./notice-server.mjs";

test("no ids mark nothing", async () => {
  assert.equal(await connect().client.markRead([]), 0);
});
