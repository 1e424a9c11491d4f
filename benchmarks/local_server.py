"""A local server on a free loopback port, for as long as a measurement lasts."""

import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from lil_tf.errors import InputError


@contextmanager
def local_server(base: str) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "serving.server", f"--model_base_path={base}", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            for line in process.stderr:
                sys.stderr.write(line)
                if address := re.match(r"Serving gRPC on (\S+)", line):
                    break
            else:
                raise InputError("the server did not start")
            threading.Thread(target=sys.stderr.writelines, args=[process.stderr]).start()
            yield address[1], psutil.Process(process.pid)
        finally:
            process.terminate()
            process.wait()
