"""Runs the given conformance script, which is written for a recent SDK and pydantic 2, on older ones too."""

import runpy
import sys

import openai
from openai.resources.chat.completions import Completions

from otel_reasoning.models import IS_PYDANTIC_2

if __name__ == "__main__":
    if not hasattr(Completions, "stream"):
        Completions.stream = lambda self, **request: self._client.beta.chat.completions.stream(**request)
    if not IS_PYDANTIC_2:
        # Pydantic 1 has no serializer warnings to turn off, and refuses to be asked.
        dump = openai.BaseModel.model_dump
        openai.BaseModel.model_dump = lambda self, warnings=True, **options: dump(self, **options)
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
