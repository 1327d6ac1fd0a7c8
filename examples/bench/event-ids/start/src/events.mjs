/** Turns a webhook payload into the record that the rest of the service uses. */
export function normalise(payload) {
  return { id: payload.event_id, type: payload.type ?? "unknown" };
}

/** The payloads as records, in order, without the repeats that a retried delivery causes. */
export function withoutRepeats(payloads) {
  const seen = new Set();
  return payloads.map(normalise).filter(({ id }) => !seen.has(id) && seen.add(id));
}
