// Asking the server, with its refusals as sentences.

const PATIENCE_MS = 15000;

class Refusal extends Error {}

export async function ask(url, options = {}) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.ok) return response;
  const detail = response.status === 401 ? "your login has ended; reload the page to log in" : (await response.json()).detail;
  throw Object.assign(new Refusal(`${detail[0].toUpperCase()}${detail.slice(1)}.`), { status: response.status });
}

export const causeOf = (error) => (error instanceof Refusal ? error.message : "The server does not answer.");
