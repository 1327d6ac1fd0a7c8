/** A client for the notices API. `fetch` is passed in so that tests can replace it. */
export function createClient(fetch) {
  async function request(path, options) {
    const response = await fetch(path, options);
    if (!response.ok) {
      throw Object.assign(new Error(`${path} answered ${response.status}`), { status: response.status });
    }
    return response.json();
  }

  async function unread() {
    const { notices } = await request("/api/notices");
    return notices.filter((notice) => !notice.read);
  }

  return { unread };
}
