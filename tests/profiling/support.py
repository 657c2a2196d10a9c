import gzip
from pathlib import Path

OUTPUT = Path(__file__).with_name("output")


def printed(name):
    """What a real tool printed."""
    data = (OUTPUT / name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode()
