import assert from "node:assert/strict";
import test from "node:test";
import { normalise } from "../src/events.mjs";

test("the nested id is read, and wins over the flat one", () => {
  assert.equal(normalise({ event: { id: "n" } }).id, "n");
  assert.equal(normalise({ event: { id: "n" }, event_id: "delivery" }).id, "n");
});

test("the flat id serves when nothing is nested", () => {
  assert.equal(normalise({ event: {}, event_id: "f" }).id, "f");
  assert.equal(normalise({ event: null, event_id: "f" }).id, "f");
});
