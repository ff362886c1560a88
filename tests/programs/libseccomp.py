"""Compiles OCI profiles with the real libseccomp, handing it the rules as Docker and runc do.

    libseccomp.py NUMBERS CAPABILITIES PROFILE...

Writes each filter to PROFILE.bpf. NUMBERS is a JSON file of the numbers of calls that
this libseccomp may be too old to know by name.
"""

import ctypes
import errno
import json
import os
import sys

OPS = ["NE", "LT", "LE", "EQ", "GE", "GT", "MASKED_EQ"]
ACTIONS = {"ALLOW": 0x7FFF0000, "KILL_PROCESS": 0x80000000, "ERRNO": 0x50000}
ACTIONS["KILL"] = ACTIONS["KILL_PROCESS"]

library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p


class Comparison(ctypes.Structure):
    _fields_ = [
        ("index", ctypes.c_uint),
        ("op", ctypes.c_int),
        ("value", ctypes.c_uint64),
        ("value_two", ctypes.c_uint64),
    ]


def action(name, number, word):
    code = ACTIONS[name.removeprefix("SCMP_ACT_")]
    if name == "SCMP_ACT_ERRNO":
        code |= getattr(errno, word) if word else number or errno.EPERM
    return code


def applies(rule, held):
    includes, excludes = rule.get("includes", {}), rule.get("excludes", {})
    return (
        "amd64" in includes.get("arches", ["amd64"])
        and "amd64" not in excludes.get("arches", [])
        and held >= set(includes.get("caps", []))
        and not held & set(excludes.get("caps", []))
    )


def comparison(argument):
    op = OPS.index(argument["op"].removeprefix("SCMP_CMP_")) + 1
    return Comparison(argument["index"], op, argument["value"], argument.get("valueTwo", 0))


def build(path, numbers, held):
    with open(path, encoding="utf-8") as file:
        profile = json.load(file)
    default = action(
        profile["defaultAction"], profile.get("defaultErrnoRet"), profile.get("defaultErrno")
    )
    context = ctypes.c_void_p(library.seccomp_init(ctypes.c_uint32(default)))
    for rule in profile["syscalls"]:
        code = action(rule["action"], rule.get("errnoRet"), rule.get("errno"))
        if code == default or not applies(rule, held):
            continue
        args = [comparison(argument) for argument in rule.get("args") or []]
        array = (Comparison * len(args))(*args)
        for name in rule["names"]:
            number = library.seccomp_syscall_resolve_name(name.encode())
            number = number if number >= 0 else numbers.get(name, -1)
            if number >= 0:
                added = library.seccomp_rule_add_array(context, code, number, len(args), array)
                check(added, path)
    with open(path + ".bpf", "wb") as output:
        check(library.seccomp_export_bpf(context, output.fileno()), path)


def check(result, path):
    if result < 0:
        raise OSError(-result, os.strerror(-result), path)


def main():
    with open(sys.argv[1], encoding="utf-8") as file:
        numbers = json.load(file)
    for path in sys.argv[3:]:
        build(path, numbers, set(sys.argv[2].split(",")))


main()
