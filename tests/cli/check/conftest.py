import pytest

from otel_reasoning.cli import main


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, *arguments, name="saved"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        status = main(["check", name, *arguments])
        return (status, *capsys.readouterr())

    return run
