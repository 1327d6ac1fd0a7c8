import assert from "node:assert/strict";
import test from "node:test";
import { heldView, settled } from "./held-requests.mjs";

for (const [name, again] of [
  ["another item", (view) => view.open(2)],
  ["the same item", (view) => view.refresh()],
]) {
  test(`a late answer does not replace a newer one for ${name}`, async () => {
    const { view, requests } = heldView();
    view.open(1);
    again(view);
    requests[1].resolve("new");
    await settled();
    requests[0].resolve("old");
    await settled();
    assert.equal(view.state.item, "new");
  });
}
