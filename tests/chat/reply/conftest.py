import pytest

from tests.support.wire import assistant, completion, stream


@pytest.fixture(params=["whole", "by character"])
def saying(request):
    """Makes a reply with the given text: unstreamed, or streamed a character at a time."""
    if request.param == "whole":
        return lambda text, finish="stop": completion(assistant(text), finish)
    return lambda text, finish="stop": stream(*text, finish=finish)
