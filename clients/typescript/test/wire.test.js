import assert from "node:assert/strict";
import { test } from "node:test";
import { connect } from "dray-client";
import { Nodes } from "../dist/nodes.js";
import { connectTo, failure, inTurn, ok } from "./mock.js";

test("an address is a host, a host and a port, or a URL", () => {
  const urls = {
    queue: "http://queue:7942",
    "queue:80": "http://queue",
    "[::1]": "http://[::1]:7942",
    "[::1]:81": "http://[::1]:81",
    "https://queue/dray/": "https://queue/dray",
  };
  for (const [address, url] of Object.entries(urls)) {
    assert.equal(new Nodes(address).pick([]).url, url);
  }
});

test("bad options are refused at once, and a password is not repeated", () => {
  const addresses = [" , ", [], "ftp://queue", "queue:port", "http://queue?a", "me:secret@queue"];
  addresses.push("me:secret,1@queue");
  const bad = [...addresses.map((each) => ({ addresses: each })), { tries: 0 }, { timeoutMs: NaN }];
  for (const options of bad) {
    assert.throws(
      () => connect(options),
      (error) => error.code === "invalid_request" && !error.message.includes("secret"),
    );
  }
});

test("a login is sent as UTF-8", async (t) => {
  const { dray, requests } = await connectTo(t, () => ok(), { user: "zoë", password: "a:€" });
  await dray.produce("jobs", "x");
  const expected = `Basic ${Buffer.from("zoë:a:€").toString("base64")}`;
  assert.equal(requests[0].headers.authorization, expected);
});

test("a payload is bytes, text or JSON, and a view sends only its own part", async (t) => {
  const { dray, requests } = await connectTo(t, () => ok());
  const view = new TextEncoder().encode("abcd").subarray(1, 3);
  for (const payload of [view, "é", { json: "é" }]) await dray.produce("jobs", payload);
  assert.deepEqual(
    requests.map((request) => request.body),
    ["bc", "é", '"é"'],
  );
});

test("names and options are percent-encoded, and times made whole", async (t) => {
  const { dray, requests } = await connectTo(t, () => ok());
  const options = { key: Uint8Array.of(0xff, 0x26), delayMs: 1.2, headers: { to: "é" } };
  await dray.scheduled.put("a?b", "c/d#é", "x", options);
  assert.equal(requests[0].url, "/v1/topics/a%3Fb/scheduled/c%2Fd%23%C3%A9?key=%ff%26&delay=2ms");
  assert.equal(Buffer.from(requests[0].headers["x-dray-meta-to"], "latin1").toString(), "é");
});

test("the sign of an exponent survives in a query", async (t) => {
  const { dray, requests } = await connectTo(t, () => ok({ messages: [] }));
  await dray.priorityQueue("feeds").peek({ maxScore: 1e21 });
  assert.equal(requests[0].query.max_score, "1e+21");
});

test("what cannot be sent faithfully is refused before any request", async (t) => {
  const { dray, requests } = await connectTo(t, () => ok());
  const mebibyte = { payload: new Uint8Array(2 ** 20) };
  const schedule = (headers) => dray.scheduled.put("jobs", "a", "x", { headers });
  const refusals = {
    invalid_request: [
      () => dray.produce("jobs", { resize: "cat.png" }),
      () => dray.produce("jobs", undefined),
      () => dray.produce("jobs", "\ud800"),
      () => dray.produce("jobs", "x", { key: "\ud800" }),
      () => dray.produce("jobs", "x", { delayMs: NaN }),
      () => dray.produceBatch("jobs", Array(1001).fill({ payload: "x" })),
      () => dray.priorityQueue("feeds").add([{ id: "a", score: Infinity }]),
      () => dray.priorityQueue("feeds").remove(Array(10_001).fill("a")),
      () => dray.consumers.delete("jobs", ".."),
      () => dray.topics.delete(""),
      () => dray.topics.delete(undefined),
      () => dray.consume("jobs", () => {}, { workers: 0 }),
      () => dray.consume("jobs", { workers: 2 }),
      () => schedule({ Upper: "x" }),
      () => schedule({ a: "x " }),
      () => schedule({ a: "x\r\nb: y" }),
    ],
    too_large: [
      () => dray.produce("jobs", new Uint8Array(2 ** 20 + 1)),
      () => dray.produceBatch("jobs", Array(12).fill(mebibyte)),
      () => dray.produceBatch("jobs", Array(1000).fill(mebibyte)),
      () => dray.priorityQueue("feeds").add(Array(1000).fill({ id: "a", ...mebibyte })),
    ],
  };
  for (const [code, calls] of Object.entries(refusals)) {
    for (const call of calls) await assert.rejects(call, { code }, String(call));
  }
  assert.deepEqual(requests, []);
});

test("a message keeps the bytes of its payload and its key", async (t) => {
  const wire = { payload: btoa('{"n":1}'), key: "/w==", key_encoding: "base64" };
  const { dray } = await connectTo(t, () => ok({ messages: [wire] }));
  const [message] = await dray.receive("jobs");
  assert.deepEqual([message.text(), message.json()], ['{"n":1}', { n: 1 }]);
  assert.deepEqual([...message.keyBytes], [0xff]);
});

test("to ensure what exists needs no right to create", async (t) => {
  const { dray } = await connectTo(t, ({ method }) =>
    method === "GET" ? ok({ name: "x" }) : failure(403, "forbidden"),
  );
  assert.equal((await dray.topics.ensure("x")).name, "x");
  assert.equal((await dray.consumers.ensure("jobs", "x")).name, "x");
});

test("settings change their case, and what users put in them does not", async (t) => {
  const schema = { properties: { user_id: true, userName: true } };
  const shown = { partition_stats: [{ size_bytes: 1 }], schema };
  const { dray, requests } = await connectTo(t, () => ok(shown));
  const topic = await dray.topics.create("jobs", { maxDeliveries: 2, schema });
  assert.deepEqual(requests[0].json, { name: "jobs", max_deliveries: 2, schema });
  assert.deepEqual(topic, { partitionStats: [{ sizeBytes: 1 }], schema });
});

test("a listing goes on past an empty page", async (t) => {
  const pages = inTurn(
    ok({ topics: [], next_page_token: "m" }),
    ok({ topics: [{ name: "n" }], next_page_token: "" }),
  );
  const { dray, requests } = await connectTo(t, pages);
  const names = [];
  for await (const topic of dray.topics.list()) names.push(topic.name);
  assert.deepEqual([names, requests[1].query.page_token], [["n"], "m"]);
});

test("a replay from a time goes on by offset, and past a gap", async (t) => {
  const pages = inTurn(
    ok({ messages: [], next_offset: 7 }),
    ok({ messages: [{ payload: "", offset: 9 }], next_offset: 10 }),
    ok({ messages: [], next_offset: 10 }),
  );
  const { dray, requests } = await connectTo(t, pages);
  const offsets = [];
  for await (const message of dray.replay("jobs", 0, { sinceMs: 5 })) offsets.push(message.offset);
  assert.deepEqual(offsets, [9]);
  assert.deepEqual(
    requests.map(({ query }) => `${query.since_ms} ${query.offset}`),
    ["5 undefined", "undefined 7", "undefined 10"],
  );
});
