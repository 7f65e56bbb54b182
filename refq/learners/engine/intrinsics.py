"""What numba lacks: plain dataclasses, unchecked views and prefetching.

They bear on speed and never on results. Arrays become bare pointers, which keeps the code that
numba generates small, and so quick to compile.
"""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)
from numba.np.arrayobj import populate_array

from refq.learners.engine import views


class Struct(types.Type):  # type: ignore[misc]
    """An immutable instance of a Python class, passed by value."""

    def __init__(self, members: Iterable[tuple[str, Any]]) -> None:
        self.members = dict(members)
        super().__init__(type(self).__name__)

    @property
    def key(self) -> Any:
        return tuple(self.members.items())


class Reference(Struct):
    """A large one, passed by its address. It lasts as long as the call that made it."""


class _StructModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct: Struct) -> None:
        super().__init__(manager, struct, list(struct.members.items()))


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct: Struct) -> None:
        members = [manager.lookup(member).get_value_type() for member in struct.members.values()]
        super().__init__(manager, struct, ir.LiteralStructType(members).as_pointer())


@infer_getattr
class _Members(AttributeTemplate):  # type: ignore[misc]
    key = Struct

    def generic_resolve(self, struct: Struct, name: str) -> Any:
        return struct.members.get(name)


@lower_getattr_generic(Struct)
def _member(context: Any, builder: Any, struct: Struct, value: Any, name: str) -> Any:
    index = list(struct.members).index(name)
    if isinstance(struct, Reference):
        member = builder.load(cgutils.gep_inbounds(builder, value, 0, index))
    else:
        member = builder.extract_value(value, index)
    return imputils.impl_ret_borrowed(context, builder, struct.members[name], member)


def _made(builder: Any, struct: Struct, values: Iterable[Any]) -> Any:
    whole = cgutils.make_anonymous_struct(builder, list(values))
    return cgutils.alloca_once_value(builder, whole) if isinstance(struct, Reference) else whole


#: The numba type of each dataclass that compiled code can use.
_TYPES: dict[type, type[Struct]] = {}


def register_class(cls: type, by_reference: bool) -> type[Struct]:
    """Let compiled code call a dataclass with its fields in order, and return its numba type."""
    names = [field.name for field in fields(cls)]
    form = _TYPES[cls] = type(cls.__name__, (Reference if by_reference else Struct,), {})
    register_model(form)(_ReferenceModel if by_reference else _StructModel)

    def result(*members: Any) -> Struct:
        return form(zip(names, map(types.unliteral, members), strict=True))

    # numba reads the number of arguments from the typer's signature.
    type_callable(cls)(lambda _: eval(f"lambda {(n := ','.join(names))}: f({n})", {"f": result}))

    @lower_builtin(cls, types.VarArg(types.Any))
    def construct(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _made(builder, signature.return_type, arguments)

    return form


def _is_numeric(array: Any) -> bool:
    return isinstance(array, types.Array) and not isinstance(array.dtype, types.Record)


@intrinsic
def reference(_: Any, record: Any, constants: Any) -> Any:
    """A named tuple as a `Reference`, with pointers for arrays, and its first fields replaced."""
    kinds = [types.CPointer(t.dtype) if _is_numeric(t) else t for t in record.types]
    struct = Reference(zip(record.fields, kinds, strict=True))

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[0])
        for k, kind in enumerate(record.types):
            if k < len(constants):
                constant = builder.extract_value(arguments[1], k)
                values[k] = context.cast(builder, constant, constants[k], kind)
            elif _is_numeric(kind):
                values[k] = context.make_array(kind)(context, builder, values[k]).data
        return _made(builder, struct, values)

    return struct(record, constants), generate


def _array(context: Any, builder: Any, kind: Any, data: Any, length: Any) -> Any:
    """An array over memory that it does not own."""
    array = context.make_array(kind)(context, builder)
    element = context.get_data_type(kind.dtype)
    size = context.get_constant(types.intp, context.get_abi_sizeof(element))
    data = builder.bitcast(data, element.as_pointer())
    populate_array(array, data, [length], [size], size, meminfo=None)
    return array._getvalue()


@intrinsic
def line(_: Any, matrix: Any, index: Any) -> Any:
    """`matrix[index]`: a pointer, or for records an array."""
    numeric = _is_numeric(matrix)
    result = types.CPointer(matrix.dtype) if numeric else matrix.copy(ndim=1)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        whole = context.make_array(matrix)(context, builder, arguments[0])
        length = builder.extract_value(whole.shape, 1)
        data = builder.gep(whole.data, [builder.mul(arguments[1], length)])
        return data if numeric else _array(context, builder, result, data, length)

    return result(matrix, types.intp), generate


@type_callable(views.window)
def _window_type(_: Any) -> Any:
    return lambda array, first, length: array.dtype[::1](array, types.intp, types.intp)


@type_callable(views.couples)
def _couples_type(_: Any) -> Any:
    def typer(array: Any, first: Any, length: Any) -> Any:
        return types.Array(types.UniTuple(array.dtype, 2), 1, "C")(array, types.intp, types.intp)

    return typer


@lower_builtin(views.window, types.CPointer, types.intp, types.intp)
@lower_builtin(views.couples, types.CPointer, types.intp, types.intp)
def _view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer, first, length = arguments
    return _array(context, builder, signature.return_type, builder.gep(pointer, [first]), length)


@type_callable(views.prefetch)
def _prefetch_type(_: Any) -> Any:
    return lambda array, index: types.none(array, types.intp)


@lower_builtin(views.prefetch, types.CPointer, types.intp)
def _prefetch(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
    address = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), cgutils.voidptr_t)
    word = ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature)
    builder.call(hint, [address, word(0), word(3), word(1)])  # To read, soon, as data.
    return context.get_dummy_value()


def binder(classes: tuple[type | None, ...]) -> Any:
    """Makes a step function's arguments: `cls(agent, value)` for memory, and else the value."""

    @intrinsic
    def bind(_: Any, agent: Any, given: Any) -> Any:
        kinds = [
            _TYPES[cls]([("agent", agent), ("first", kind)]) if cls else kind
            for cls, kind in zip(classes, given.types, strict=True)
        ]
        result = types.Tuple(kinds)

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[1])
            bound = [
                _made(builder, kind, [arguments[0], value]) if cls else value
                for cls, kind, value in zip(classes, kinds, values, strict=True)
            ]
            return context.make_tuple(builder, result, bound)

        return result(agent, given), generate

    return bind
