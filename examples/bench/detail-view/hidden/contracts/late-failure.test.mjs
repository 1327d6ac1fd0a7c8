import assert from "node:assert/strict";
import test from "node:test";
import { heldView, settled } from "./held-requests.mjs";

test("an overtaken request that fails changes nothing", async () => {
  const { view, requests } = heldView();
  view.open(1);
  view.open(2);
  requests[0].reject(new Error("timed out"));
  await settled();
  assert.deepEqual(view.state, { id: 2, item: null, error: null, loading: true });
});
