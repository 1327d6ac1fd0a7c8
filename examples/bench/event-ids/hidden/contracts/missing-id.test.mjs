import assert from "node:assert/strict";
import test from "node:test";
import { withoutRepeats } from "../src/events.mjs";

test("events without an id are all kept", () => {
  assert.deepEqual(withoutRepeats([{ type: "ping" }, { type: "ping" }]), [
    { id: null, type: "ping" },
    { id: null, type: "ping" },
  ]);
});
