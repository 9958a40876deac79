"""What a schema costs: in the rate of batches, and in the validator alone beside Ajv."""

import json
from functools import partial

from suite import dray_api, orders
from suite.comparison import Bound, Comparison, Figures, Setting, Target, ratio
from suite.load import BATCHES
from suite.process import BenchError, Command, running
from suite.speed import RATE, figures_of
from suite.systems import DRAY, fresh_folder

# The twin of bench/validate/main.c. Ajv has its default options, and so stops at the first fault.
AJV_SCRIPT = """
const [start, schemaPath, payloadsPath, seconds] = process.argv.slice(1);
const read = (path) => require("fs").readFileSync(path, "utf8");
const ajv = require("ajv-formats")(new (require("ajv/dist/2020"))());
const validate = ajv.compile(JSON.parse(read(schemaPath)));
const admits = start === "bytes" ? (bytes) => validate(JSON.parse(bytes.toString())) : validate;
const admitted = [], refused = [];
let passBytes = 0;
read(payloadsPath).trimEnd().split("\\n").forEach((line, index) => {
  const payload = start === "bytes" ? Buffer.from(line) : JSON.parse(line);
  if (!admits(payload)) return refused.push(index);
  admitted.push(payload);
  passBytes += Buffer.byteLength(line);
});
function timePasses(leastSeconds) {
  const timing = { messages: 0, bytes: 0, seconds: 0 }, startMs = performance.now();
  while (timing.seconds < leastSeconds) {
    for (const payload of admitted) if (!admits(payload)) throw Error("admitted, then refused");
    timing.messages += admitted.length;
    timing.bytes += passBytes;
    timing.seconds = (performance.now() - startMs) / 1000;
  }
  return timing;
}
timePasses(seconds / 4);
console.log(JSON.stringify({ ...timePasses(Number(seconds)), refused }));
"""


def produce(name: str, setting: Setting) -> Comparison:
    return Comparison(
        name,
        f"Produce with a schema of ten fields and without, {BATCHES}",
        {
            "plain": partial(_produce_figures, setting, has_schema=False),
            "schema": partial(_produce_figures, setting, has_schema=True),
        },
        [Target("Rate, schema / plain", ratio(RATE, "schema", "plain"), Bound.AT_LEAST, 0.6)],
    )


def _produce_figures(setting: Setting, *, has_schema: bool) -> Figures:
    good = orders.invent()
    bad = orders.spoil(orders.numbered(good)[0])[0]
    settings = {"schema": orders.SCHEMA} if has_schema else {}
    with setting.systems[DRAY].start() as server:
        dray_api.create_topic(server.port, "load", **settings)
        if dray_api.schema_refuses(server.port, "load", bad) != has_schema:
            raise BenchError("a bad order must be refused with the schema, and stored without it")
        payloads = orders.write_lines(server.folder / "orders.jsonl", good)
        outcome = setting.generator.run(
            server, "produce", BATCHES, seconds=setting.seconds, payloads=payloads
        )
    return figures_of(outcome)


def validate(name: str, setting: Setting) -> Comparison:
    title = "Validation alone, on one thread"
    commands: dict[str, Command] = {DRAY: [setting.validator]}
    if setting.ajv_modules is not None:
        title += ": dray and ajv start from JSON bytes, and ajv-parsed from parsed values"
        node = ["node", "--eval", AJV_SCRIPT]
        commands |= {"ajv": [*node, "bytes"], "ajv-parsed": [*node, "values"]}
    sides = {
        side: partial(_validation_figures, setting, side, command)
        for side, command in commands.items()
    }
    return Comparison(name, title, sides, targets=[])


def _validation_figures(setting: Setting, side: str, command: Command) -> Figures:
    """Every side must refuse just the spoiled orders, so all agree. Only the rest are timed."""
    good = orders.numbered(orders.invent())
    payloads = [*good, *orders.spoil(good[0])]
    environment = {"NODE_PATH": str(setting.ajv_modules or "")}
    with fresh_folder() as folder:
        paths = (
            orders.write_lines(folder / "schema.json", [orders.SCHEMA]),
            orders.write_lines(folder / "orders.jsonl", payloads),
        )
        with running([*command, *paths, setting.seconds], folder / "log", environment) as validator:
            if validator.child.wait() != 0:
                raise BenchError(f"{side} failed to validate:\n{validator.log_tail()}")
            report = json.loads(validator.log_path.read_text().splitlines()[-1])
    if misjudged := set(report["refused"]) ^ set(range(len(good), len(payloads))):
        raise BenchError(f"{side} misjudges {json.dumps(payloads[min(misjudged)])}")
    return {
        "MB/s": report["bytes"] / report["seconds"] / 1e6,
        RATE: report["messages"] / report["seconds"],
        "Bytes a message": report["bytes"] / report["messages"],
    }


VALIDATE = "schema-validate"
COMPARISONS = {"schema-produce": produce, VALIDATE: validate}
