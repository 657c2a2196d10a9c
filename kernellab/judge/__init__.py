"""From an answer to a verdict. The notebook, `run`, `bench` and the tests all come this way."""
