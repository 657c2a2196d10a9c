from typer.testing import CliRunner

from kernellab.cli import app


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def kernellab(*args, status=0):
    """The command's output. It runs in this process, so its errors are raised."""
    done = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def init(*args):
    return kernellab("init", *args)
