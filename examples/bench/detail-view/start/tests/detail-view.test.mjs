import assert from "node:assert/strict";
import test from "node:test";
import { createDetailView } from "../src/detail-view.mjs";

test("opening an item shows it", async () => {
  const view = createDetailView(async (id) => `item ${id}`);
  await view.open(1);
  assert.deepEqual(view.state, { id: 1, item: "item 1", error: null, loading: false });
});

test("a failed refresh keeps the item and shows the error", async () => {
  let online = true;
  const view = createDetailView(async () => (online ? "item" : Promise.reject(new Error("offline"))));
  await view.open(1);
  online = false;
  await view.refresh();
  assert.deepEqual(view.state, { id: 1, item: "item", error: "offline", loading: false });
});
