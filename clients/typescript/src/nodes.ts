import { invalid } from "./errors.js";

const DEFAULT_PORT = 7942;
const BENCH_MS = 2000;

export interface Node {
  readonly url: string;
  benchedUntil: number;
}

/** The addresses of a cluster, which take calls in turn. */
export class Nodes {
  readonly #nodes: Node[];
  #turn = 0;

  constructor(addresses: string | readonly string[]) {
    const list = typeof addresses === "string" ? addresses.split(",") : addresses;
    // This comes first, as other errors quote an address, and a password may hold a comma.
    if (list.some((address) => address.includes("@"))) {
      throw invalid("give the user and password apart from the address");
    }
    this.#nodes = list
      .map((address) => address.trim())
      .filter((address) => address !== "")
      .map((address) => ({ url: parseAddress(address), benchedUntil: 0 }));
    if (this.#nodes.length === 0) throw invalid("give at least one address");
  }

  /** The next node that is not benched, and for choice is not among `tried`. */
  pick(tried: readonly Node[]): Node {
    const inTurn = [...this.#nodes.slice(this.#turn), ...this.#nodes.slice(0, this.#turn)];
    const fit = inTurn.filter(isFit);
    const candidates = fit.length > 0 ? fit : inTurn;
    const node = candidates.find((each) => !tried.includes(each)) ?? (candidates[0] as Node);
    this.#turn = this.#nodes.indexOf(node) + 1;
    return node;
  }

  /** Whether `pick` would give a node that is not among `tried`. */
  hasUntried(tried: readonly Node[]): boolean {
    const fit = this.#nodes.filter(isFit);
    return (fit.length > 0 ? fit : this.#nodes).some((node) => !tried.includes(node));
  }

  bench(node: Node): void {
    node.benchedUntil = performance.now() + BENCH_MS;
  }
}

function isFit(node: Node): boolean {
  return node.benchedUntil <= performance.now();
}

/** Takes `HOST`, `HOST:PORT` or a URL, as the `dray` command does. */
function parseAddress(address: string): string {
  let text = address;
  if (!address.includes("://")) {
    text = /:\d|\//.test(address.replace(/^\[.*\]/, ""))
      ? `http://${address}`
      : `http://${address}:${DEFAULT_PORT}`;
  }
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.search || url.hash) {
    throw invalid(`${JSON.stringify(address)} is not HOST, HOST:PORT or an HTTP URL`);
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}
