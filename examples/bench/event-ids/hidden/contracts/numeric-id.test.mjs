import assert from "node:assert/strict";
import test from "node:test";
import { normalise, withoutRepeats } from "../src/events.mjs";

test("a number becomes a string, zero included", () => {
  assert.equal(normalise({ event_id: 42 }).id, "42");
  assert.equal(normalise({ event: { id: 0 }, event_id: "delivery" }).id, "0");
});

test("one event in two shapes is a repeat", () => {
  assert.equal(withoutRepeats([{ event_id: 7 }, { event: { id: "7" } }]).length, 1);
});
