"""Allocates from many kinds of frame, and prints what `traceback` says of each, as JSON by size."""

import asyncio
import ctypes
import json
import sys
import threading
import traceback

driver = ctypes.CDLL("libcuda.so.1")
expected = {}
lock = threading.Lock()


def remember():
    frames = traceback.extract_stack(sys._getframe(1))
    with lock:
        size = len(expected) + 1
        expected[size] = [[frame.filename, frame.lineno, frame.name] for frame in frames]
    return ctypes.c_size_t(size)


def allocate():
    driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), remember())


def recurse(depth):
    return recurse(depth - 1) if depth else allocate()


def generator():
    yield allocate()
    yield from (allocate() for _ in range(2))


async def coroutine():
    await asyncio.sleep(0)
    allocate()


class Special:
    allocate()

    def __init__(self):
        allocate()

    def __del__(self):
        allocate()

    @property
    def größe_尺寸(self):
        return allocate()


def awkward_lines():
    try:
        raise ValueError(
            allocate(),
            [allocate() for _ in range(2)],
        )
    except ValueError:
        sorted([1, 2], key=lambda _: allocate() or 0)
    finally:
        allocate()


def hot_loop():
    # Long enough for the interpreter to specialize, and to copy the bytecode for each thread.
    for _ in range(100):
        recurse(2)
        assert Special().größe_尺寸 is None


def short_lived_code():
    # Each code object takes the address of the one before.
    for index in range(300):
        source = "\n" * (index % 7) + "allocate()"
        exec(compile(source, f"/generated/{'é😀'[index % 2]}{index % 5}.py", "exec"))


recurse(300)
list(generator())
asyncio.run(coroutine())
awkward_lines()
short_lived_code()
threads = [threading.Thread(target=hot_loop) for _ in range(3)]
for thread in threads:
    thread.start()
hot_loop()
for thread in threads:
    thread.join()
sys.settrace(lambda *_: None)
recurse(1)
sys.settrace(None)
json.dump(expected, sys.stdout, indent=0)
raise LookupError("the end")
