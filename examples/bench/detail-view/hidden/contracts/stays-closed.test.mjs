import assert from "node:assert/strict";
import test from "node:test";
import { heldView, settled } from "./held-requests.mjs";

test("an answer that arrives after closing is dropped", async () => {
  const { view, requests } = heldView();
  view.open(1);
  view.close();
  requests[0].resolve("old");
  await settled();
  assert.deepEqual(view.state, { id: null, item: null, error: null, loading: false });
});
