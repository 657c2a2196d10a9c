"""What CuPy's and Numba's streams and events are while a host function is traced."""

from typing import Any

from kernellab.plan import MAX_STREAMS, Mark, Synchronize, Wait
from kernellab.tracing.errors import HostError
from kernellab.tracing.recording import Recording, required_recording


class Stream:
    def __init__(self, null: bool = False, non_blocking: bool = False) -> None:
        self._recording = recording = required_recording("This stream")
        self._outer: list[int] = []
        if not null:
            if len(recording.blocking_streams) == MAX_STREAMS:
                raise HostError(
                    f"A host function can have {MAX_STREAMS} streams. Make a few, and reuse them."
                )
            recording.blocking_streams.append(not non_blocking)
        self.number = 0 if null else len(recording.blocking_streams)

    def __enter__(self) -> "Stream":
        self._outer.append(self._recording.stream)
        return self.use()

    def __exit__(self, *error: object) -> None:
        self._recording.stream = self._outer.pop()

    def use(self) -> "Stream":
        self._recording.stream = stream_number(self)
        return self

    def synchronize(self) -> None:
        self._recording.add(Synchronize(stream_number(self)))

    def record(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: "Event") -> None:
        event.wait(self)


class Event:
    def __init__(self, *settings: Any, **named_settings: Any) -> None:
        self._recording = required_recording("This event")
        self._number = self._recording.events
        self._recording.events += 1

    def record(self, stream: Any = None) -> None:
        _own(self._recording).add(Mark(self._number, stream_number(stream)))

    def wait(self, stream: Any = None) -> None:
        _own(self._recording).add(Wait(self._number, stream_number(stream)))

    def synchronize(self) -> None:
        _own(self._recording).add(Synchronize(event=self._number))


def stream_number(stream: Any) -> int:
    """None is CuPy's current stream, and 0 is Numba's default one."""
    if stream is None:
        return required_recording("A stream").stream
    if isinstance(stream, Stream):
        _own(stream._recording)
        return stream.number
    if isinstance(stream, int) and stream == 0:
        return 0
    raise HostError(
        f"A {type(stream).__name__} is not one of this host function's streams. Make streams inside it, with "
        "cp.cuda.Stream() or cuda.stream()."
    )


def _own(recording: Recording) -> Recording:
    if recording is not required_recording("A stream or an event"):
        raise HostError(
            "A stream or an event is left over from another call. Make it inside the host function."
        )
    return recording
