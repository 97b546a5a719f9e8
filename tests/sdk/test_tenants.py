"""One client serves many tenants, and finds each one's key in a context variable or a thread-local."""

import logging
import threading
from contextvars import ContextVar
from functools import partial

import openai
import pydantic
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from tests.memory.test_whose_turn import client_with, needs_key_functions, recall, think
from tests.support.rig import httpx

NAME, ACCOUNT, REQUEST_ID = ContextVar("name"), ContextVar("account"), ContextVar("request id")
LOCAL = threading.local()


class Account:
    """A new object for each request, with no `repr` of its own and a masked key."""

    def __init__(self, key):
        self.key = pydantic.SecretStr(key)


class Department:
    """One object for each tenant, which refers to itself and changes as it is used."""

    def __init__(self, key):
        self.key, self.parent, self.uses = key, self, 0


DEPARTMENT, DEPARTMENTS = ContextVar("department"), {name: Department(name) for name in "ab"}


class Keys:
    __slots__ = ("__weakref__", "variable")

    def __init__(self):
        self.variable = NAME

    @property
    def tenant(self):
        return self.variable.get()

    def __call__(self):
        return self.tenant

    def look_up(self):
        return current_tenant()


def current_tenant():
    logging.getLogger("app").debug("In span %s", trace.get_current_span())
    return NAME.get()


def found_by_another_and_by_the_same_tenant(rig, client):
    def serve(tenant, work):
        NAME.set(tenant)
        ACCOUNT.set(Account(tenant))
        DEPARTMENT.set(DEPARTMENTS[tenant])
        DEPARTMENT.get().uses += 1
        LOCAL.key, LOCAL.unrelated = tenant, object()
        with TracerProvider(shutdown_on_exit=False).get_tracer("app").start_as_current_span("request") as span:
            REQUEST_ID.set(str(span.get_span_context().span_id))
            return work(rig, client)

    serve("a", think)
    return serve("b", recall), serve("a", recall)


@pytest.mark.parametrize(
    "source",
    [
        NAME.get,
        lambda: f"key of {NAME.get()}",
        lambda: f"key of {current_tenant()}",
        lambda: ACCOUNT.get().key.get_secret_value(),
        lambda: DEPARTMENT.get().key,
        lambda: LOCAL.key,
        lambda: getattr(LOCAL, "key", None),
        partial(ContextVar.get, NAME),
        Keys(),
        Keys().look_up,
    ],
)
@pytest.mark.parametrize("argument", ["azure_ad_token_provider", pytest.param("api_key", marks=needs_key_functions)])
def test_a_key_function(rig, argument, source):
    azure = {} if argument == "api_key" else {"sdk": openai.AzureOpenAI, "api_key": None, "api_version": "1"}
    client = client_with(rig, **azure, **{argument: source})
    assert found_by_another_and_by_the_same_tenant(rig, client) == (None, "Hm.")


class Signer(httpx.Auth):
    def auth_flow(self, request):
        request.headers["X-Signed"] = current_tenant()
        yield request


def add_key(request):
    request.headers["Authorization"] = current_tenant()


def add_request_id(request):
    request.headers["X-Request-Id"] = REQUEST_ID.get()


class Subclass(openai.OpenAI):
    def _prepare_request(self, request):
        request.headers["X-Tenant"] = current_tenant()


@pytest.mark.parametrize(
    "arguments",
    [
        {"http": {"auth": Signer()}},
        {"http": {"event_hooks": {"request": [add_request_id, add_key]}}},
        {"sdk": Subclass},
    ],
)
def test_what_adds_a_header_on_the_way_out(rig, arguments):
    assert found_by_another_and_by_the_same_tenant(rig, client_with(rig, **arguments)) == (None, "Hm.")


def test_a_hook_that_adds_no_credentials_leaves_one_caller(rig):
    client = client_with(rig, {"event_hooks": {"request": [add_request_id]}})
    assert found_by_another_and_by_the_same_tenant(rig, client) == ("Hm.", "Hm.")
