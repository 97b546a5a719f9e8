"""What a signal handler raises reaches the caller and leaves no span open, wherever in our code it lands."""

import gc
import inspect
import os
import signal
import sys
from functools import partial
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import SpanProcessor

import otel_reasoning
from tests.support.processes import python
from tests.support.wire import assistant, completion, event, raw, stream, user

PACKAGE = str(Path(otel_reasoning.__file__).parent)
ASK = {"model": "m", "messages": [user()]}
TAGGED = "<think>Hm.</think>Done."


class TimeLimitError(Exception):
    pass


class OpenSpans(SpanProcessor):
    count = 0

    def on_start(self, span, parent_context=None):
        self.count += 1

    def on_end(self, span):
        self.count -= 1


@pytest.fixture
def interrupt():
    """A function that has a real signal handler raise the given error."""
    errors = []

    def handler(number, frame):
        raise errors.pop()

    def send(error):
        errors.append(error)
        signal.raise_signal(signal.SIGINT)

    earlier = signal.signal(signal.SIGINT, handler)
    yield send
    signal.signal(signal.SIGINT, earlier)


def read_a_stream(rig, completions):
    rig.reply(stream(TAGGED))
    with completions.create(**ASK, stream=True) as chunks:
        list(chunks)


def read_a_completion(rig, completions):
    rig.reply(completion(assistant(TAGGED)))
    completions.create(**ASK)


def read_a_body_late(rig, completions):
    rig.reply(raw(b'{"choices": []}[DONE]', content_type="application/json"))
    with completions.with_streaming_response.create(**ASK) as response:
        response.parse()


def can_be_guarded(code):
    """Python discards what is raised while it closes a dropped generator, and no `with` covers its own `__exit__`."""
    is_closing = code.co_flags & inspect.CO_GENERATOR or isinstance(sys.exc_info()[1], GeneratorExit)
    return code.co_filename.startswith(PACKAGE) and not is_closing and code.co_name != "__exit__"


def interrupt_once(action, interrupt, tried):
    """Runs the action, and interrupts the first function of ours that is not yet `tried`. Returns that one, if any."""
    reached = []

    def trace(frame, *_):
        if not reached and frame.f_code not in tried and can_be_guarded(frame.f_code):
            reached.append(frame.f_code)
            interrupt()

    # It would run an earlier action's finalizers, whose exceptions Python discards.
    gc.disable()
    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except (TimeLimitError, KeyboardInterrupt):
        return reached[0]
    finally:
        sys.settrace(earlier)
        gc.enable()
    assert not reached, "the interrupt was swallowed"
    return None


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (read_a_stream, KeyboardInterrupt),
        (read_a_stream, TimeLimitError),
        (read_a_completion, TimeLimitError),
        (read_a_body_late, TimeLimitError),
    ],
)
def test_an_interrupt_anywhere_reaches_the_caller_and_ends_the_span(rig, interrupt, action, error):
    rig.tracer_provider.add_span_processor(spans := OpenSpans())
    run = partial(action, rig, rig.client().chat.completions)
    run()
    tried, left_open = set(), []
    while function := interrupt_once(run, lambda: interrupt(error()), tried):
        tried.add(function)
        if spans.count:
            left_open.append(function)
            spans.count = 0
    assert len(tried) > 50
    assert (left_open, rig.anomalies["internal_error"]) == ([], 0)


def test_held_text_does_not_delay_a_time_limit(rig, interrupt):
    def pieces():
        yield event(stream("<thi")[0])
        interrupt(TimeLimitError())

    rig.reply({**raw(), "raw": pieces()})
    chunks = rig.client().chat.completions.create(**ASK, stream=True)
    next(chunks)
    with pytest.raises(TimeLimitError):
        next(chunks)
    assert len(rig.spans) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_leaves_the_parents_calls_alone():
    program = """
import gc, os, sys, time
from tests.support.rig import Rig, _Body
from tests.support.wire import stream

parent, rig = os.getpid(), Rig()
rig.reply(stream("One", "two"))
create = lambda: rig.client().chat.completions.create(model="m", messages=[], stream=True)
gc.disable()
started, unread, kept_response = create(), create(), create().response
next(started)
if os.fork() == 0:
    del started
    gc.collect()
    _Body.close = lambda self: print("closed")
    del unread, kept_response
    gc.collect()
    time.sleep(0.1)
    print("child", len(rig.spans))
    sys.exit()
os.wait()
print("parent", len(list(started)), len(list(unread)), len(rig.spans))
"""
    assert python("-W", "ignore", "-c", program).stdout == "child 1\nparent 2 3 3\n"


def test_a_time_limit_that_a_library_turns_into_its_own_error_reaches_the_caller(rig, interrupt):
    def on_finding(finding):
        try:
            interrupt(TimeLimitError())
        except Exception as error:
            raise ConnectionError from error

    with pytest.raises(TimeLimitError):
        read_a_completion(rig, rig.wrap(rig.bare(), on_finding=on_finding).chat.completions)


def test_a_fault_while_the_caller_handles_a_time_limit_is_still_ours(rig, interrupt):
    client = rig.wrap(rig.bare(), on_finding=lambda finding: 1 / 0)
    try:
        interrupt(TimeLimitError())
    except TimeLimitError:
        read_a_completion(rig, client.chat.completions)
    assert rig.anomalies == {"internal_error": 1}
