"""The mark of an open gap in an exercise."""


class _Todo:
    def __repr__(self) -> str:
        return "TODO"


TODO = _Todo()
