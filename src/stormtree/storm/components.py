"""The base classes of every spout and bolt."""

import gc
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import pystorm
import streamparse
from pystorm.exceptions import StormWentAwayError
from streamparse.dsl.component import ShellComponentSpec

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError

from .launch import script_for
from .load import BusyMeter
from .pipe import open_pipe
from .topology import model_name

HEARTBEAT_SECONDS = 2.0


class Task(pystorm.Component):
    """The base of spouts and bolts. An error that `recover` raises is reported, and ends it."""

    model_name: str
    environment: Environment
    component_name: str
    task_id: int

    def __init__(self, serializer: str = "msgpack") -> None:
        # pystorm would open a debugger port on SIGUSR1.
        super().__init__(rdb_signal=None, serializer=serializer)
        self.serializer = open_pipe()
        self._meter = BusyMeter()
        self._is_listening = False

    def task_ids(self, component: str) -> list[int]:
        """A component's tasks in order, for `emit(..., direct_task=)`."""
        owners = self.context["task->component"]
        tasks = sorted(int(task) for task, owner in owners.items() if owner == component)
        if not tasks:
            raise StormtreeError(f"Topology {self.topology_name} has no component {component!r}.")
        return tasks

    def load(self) -> dict[str, float]:
        """`busy` is the share of the last ten seconds not spent waiting for Storm."""
        return {
            "busy": self._meter.share(),
            "busy_seconds": self._meter.seconds(),
            "cpu_seconds": time.process_time(),
            "pid": self.pid,
        }

    def report_load(self, load: dict[str, float]) -> None:
        """Called every two seconds once `initialize` has returned, from another thread."""

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Time spent in here does not count as busy."""
        self._meter.rest()
        try:
            yield
        finally:
            self._meter.work()

    def report_error(self, message: str) -> None:
        """Show an error in Nimbus, and carry on."""
        self.send_message({"command": "error", "msg": _encodable(message)})

    def read_command(self) -> Any:
        self._is_listening = True
        with self.waiting():
            command = super().read_command()
        self._is_listening = False
        return command

    def set_up(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.initialize(conf, context)

    def recover(self, error: Exception) -> None:
        """Called with what a turn has raised. If it returns, the task goes on to its next turn."""
        raise error

    def _end_turn(self) -> None:
        """Send Storm the acks or the sync that a failed turn still owes it."""

    def run(self) -> NoReturn:
        # pystorm's loop reports nothing that fails in `initialize`, and quotes whole tuples.
        try:
            conf, context = self.read_handshake()
            self._setup_component({"pystorm.log.format": "%(message)s"} | conf, context)
            self._repeat(self._keep_alive)
            self.model_name = model_name(conf)
            self.environment = Environment.from_storm_conf(conf)
            self.set_up(conf, context)
            gc.freeze()
            self._repeat(_collect_cycles)
            self._repeat(self._measure)  # A slow report must not hold up the heartbeat's thread.
            while True:
                try:
                    self._run()
                except Exception as error:
                    self.recover(error)
                    self._end_turn()
        except StormWentAwayError, KeyboardInterrupt:
            os._exit(2)
        except Exception as error:
            self._die(error)

    def _die(self, error: Exception) -> NoReturn:
        message = f"{type(error).__name__}: {error}"
        if not isinstance(error, StormtreeError):
            message += f"\n{traceback.format_exc()}"
        with suppress(StormWentAwayError, OSError):
            self.serializer.write_fatal_error(message)  # A spout's pipe may never be read again.
            self._log_printed()
            self.report_error(message)
        os._exit(1)

    def _repeat(self, action: Callable[[], None]) -> None:
        def loop() -> None:
            while True:
                time.sleep(HEARTBEAT_SECONDS)
                try:
                    action()
                except StormWentAwayError:
                    os._exit(2)
                except Exception as error:
                    self.logger.warning("%s failed: %r", action.__name__, error)

        threading.Thread(target=loop, name=action.__name__, daemon=True).start()

    def _keep_alive(self) -> None:
        # Any message counts as a heartbeat, but a `sync` would end a spout's turn.
        if not self._is_listening:
            self.log("busy", level="trace")
        self._log_printed()

    def _measure(self) -> None:
        self.report_load(self.load())
        self._meter.sample()

    def _log_printed(self) -> None:
        if printed := self.serializer.take_printed():
            self.log(printed)


class Bolt(Task, streamparse.Bolt):
    """A bolt on the binary pipe. Ticks are acked here, whatever `auto_ack` says."""

    def __init__(self, serializer: str = "msgpack") -> None:
        super().__init__(serializer)
        self._unacked: set[str] = set()

    @classmethod
    def spec(cls, *args: Any, **kwargs: Any) -> ShellComponentSpec:
        return _with_launcher(super().spec(*args, **kwargs))

    def ack(self, tup: Any) -> None:
        self._finish("ack", tup)

    def fail(self, tup: Any) -> None:
        self._finish("fail", tup)

    def _finish(self, command: str, tup: Any) -> None:
        if (tup_id := getattr(tup, "id", tup)) in self._unacked:  # A second ack kills the worker.
            self._unacked.remove(tup_id)
            self.send_message({"command": command, "id": tup_id})

    def _run(self) -> None:
        tup = self.read_tuple()
        if self.is_heartbeat(tup):
            self.send_message({"command": "sync"})
            return
        self._unacked.add(tup.id)
        if self.is_tick(tup):
            self.process_tick(tup)
            self.ack(tup)
        else:
            self._current_tups = [tup]
            self.process(tup)
            self._current_tups = []
            if self.auto_ack:
                self.ack(tup)

    def _end_turn(self) -> None:
        self._current_tups = []
        for tup_id in list(self._unacked):  # The worker would hold on to them for ever.
            self.ack(tup_id)

    def _die(self, error: Exception) -> NoReturn:
        if self.auto_fail:
            with suppress(StormWentAwayError):
                for tup in self._current_tups:
                    self.fail(tup)
        super()._die(error)


class Spout(Task, streamparse.Spout):
    """A spout on the binary pipe. Acks wait behind `next_tuple`, so it should not block."""

    @classmethod
    def spec(cls, *args: Any, **kwargs: Any) -> ShellComponentSpec:
        return _with_launcher(super().spec(*args, **kwargs))

    def _end_turn(self) -> None:
        self.send_message({"command": "sync"})


def _collect_cycles() -> None:
    """Python collects by the count of objects, but a Kafka poll can leave a few very large ones."""
    gc.collect()


def _with_launcher(spec: ShellComponentSpec) -> ShellComponentSpec:
    spec.component_object.shell.script = script_for(spec.component_cls)
    return spec


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
