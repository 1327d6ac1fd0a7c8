/** The state behind a panel that shows one item. `load(id)` fetches the item. */
export function createDetailView(load) {
  const state = { id: null, item: null, error: null, loading: false };

  async function refresh() {
    if (state.id === null) return;
    state.loading = true;
    try {
      state.item = await load(state.id);
      state.error = null;
    } catch (error) {
      state.error = error.message;
    }
    state.loading = false;
  }

  function open(id) {
    Object.assign(state, { id, item: null, error: null });
    return refresh();
  }

  function close() {
    Object.assign(state, { id: null, item: null, error: null, loading: false });
  }

  return { state, open, refresh, close };
}
