"""What SQS's API costs: beside the native one with the same batches, and beside ElasticMQ."""

from dataclasses import replace
from functools import partial

from suite import dray_api
from suite.comparison import Bound, Comparison, Figures, Setting, Target, ratio
from suite.load import Shape
from suite.speed import RATE, figures_of
from suite.systems import DRAY, ELASTICMQ, SQS, Server

CYCLE = "sqs-cycle"
NATIVE = "dray-native"
TENS = Shape(connections=16, batch=10)  # the most that SQS takes

JVM_WARM_UP_S = 60


def comparison(name: str, setting: Setting) -> Comparison:
    sides = {DRAY: partial(_sqs_figures, setting), NATIVE: partial(_native_figures, setting)}
    title = f"Send, receive and delete through SQS's API, {TENS}; {NATIVE} uses Dray's own"
    if ELASTICMQ in setting.systems:
        sides[ELASTICMQ] = partial(_elasticmq_figures, setting)
        title += f", and {ELASTICMQ} keeps messages only in memory"
    target = Target("Rate, SQS / native", ratio(RATE, DRAY, NATIVE), Bound.AT_LEAST, 0.6)
    return Comparison(name, title, sides, [target])


def _sqs_figures(setting: Setting) -> Figures:
    with setting.systems[DRAY].start() as server:
        key = dray_api.add_access_key(server.port)
        return _cycle_figures(setting, replace(server, protocol=SQS, access_key=key))


def _native_figures(setting: Setting) -> Figures:
    with setting.systems[DRAY].start() as server:
        return _cycle_figures(setting, server)


def _elasticmq_figures(setting: Setting) -> Figures:
    """The warm-up has its own queue, because the polls that it leaves would take messages."""
    with setting.systems[ELASTICMQ].start() as server:
        setting.generator.run(server, "cycle", TENS, seconds=JVM_WARM_UP_S, topic="warm-up")
        return _cycle_figures(setting, server)


def _cycle_figures(setting: Setting, server: Server) -> Figures:
    return figures_of(setting.generator.run(server, "cycle", TENS, seconds=setting.seconds))
