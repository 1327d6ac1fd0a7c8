import assert from "node:assert/strict";
import test from "node:test";
import { normalise, withoutRepeats } from "../src/events.mjs";

test("a flat payload keeps its id and type", () => {
  assert.deepEqual(normalise({ event_id: "a1", type: "paid" }), { id: "a1", type: "paid" });
});

test("a retried delivery is dropped", () => {
  const ids = withoutRepeats([{ event_id: "a" }, { event_id: "b" }, { event_id: "a" }]).map((e) => e.id);
  assert.deepEqual(ids, ["a", "b"]);
});
