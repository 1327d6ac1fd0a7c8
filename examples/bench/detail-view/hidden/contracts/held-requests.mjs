import { createDetailView } from "../src/detail-view.mjs";

/** A view whose requests stay open until the test settles them. */
export function heldView() {
  const requests = [];
  const view = createDetailView(() => new Promise((resolve, reject) => requests.push({ resolve, reject })));
  return { view, requests };
}

export const settled = () => new Promise((resolve) => setImmediate(resolve));
