"""The child's first file, run as a script."""

import sys

if sys.version_info < (3, 9):  # noqa: UP036
    sys.exit("it is Python " + sys.version.split()[0])

import os
from importlib.util import module_from_spec, spec_from_file_location


def add_package(name: str, folder: str) -> None:
    """Make one of refq's packages importable, and nothing that is installed beside it.

    Its `__init__` needs refq's dependencies, so it runs only when a name from it is asked for.
    """
    spec = spec_from_file_location(name, os.path.join(folder, "__init__.py"))
    assert spec
    package = sys.modules[name] = module_from_spec(spec)

    def look_up(attribute: str) -> object:
        place = os.path.join(folder, attribute)
        is_module = os.path.isdir(place) or os.path.isfile(place + ".py")
        if is_module:
            __import__(name + "." + attribute)
        elif attribute.startswith("_") and attribute != "__all__":
            raise AttributeError(attribute)
        else:
            assert spec.loader
            spec.loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = look_up


def start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [
        os.path.abspath(e) for e in sys.path if e != os.path.dirname(os.path.realpath(__file__))
    ]
    for name in ("refq.checker.run", "refq.checker", "refq"):
        here = os.path.dirname(here)
        add_package(name, here)
    add_package("refq.learners", os.path.join(here, "learners"))
    from refq.checker.run.child.session import main

    main(sys.argv[1])


if __name__ == "__main__":
    start()
