"""Defines and fires a probe from Python: wisp record -- python3 examples/dynamic.py"""
import ctypes

WISP_INFO = 6

# `wisp record` has preloaded it. Elsewhere it must be where the dynamic linker looks.
wisp = ctypes.CDLL("libwisp.so.1")


class Argument(ctypes.Union):
    _fields_ = [("integer", ctypes.c_uint64), ("real", ctypes.c_double),
                ("address", ctypes.c_char_p)]


def define(name: str, fields: str) -> ctypes.c_void_p:
    probe = ctypes.c_void_p()
    if wisp.wisp_probe_define(name.encode(), fields.encode(), WISP_INFO, ctypes.byref(probe)):
        raise ValueError(f"cannot define {name}({fields})")
    return probe


def main() -> None:
    order = define("shop:order", "u64 id, f32 price, str item")
    for number, item in enumerate(["tea", "coffee", "cocoa"]):
        if wisp.wisp_probe_enabled(order):
            name = item.encode()
            wisp.wisp_probe_fire(order, (Argument * 3)(
                Argument(integer=number), Argument(real=2.5), Argument(address=name)))


if __name__ == "__main__":
    main()
