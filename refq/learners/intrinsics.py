"""Two machine-level operations that numba lacks. They bear on speed and never on results."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array


@intrinsic
def window(_: Any, table: Any, first: Any, width: Any) -> Any:
    """`table[first : first + width]` unclipped, so that the compiler knows its length."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        whole = context.make_array(table)(context, builder, arguments[0])
        part = context.make_array(table)(context, builder)
        size = context.get_constant(types.intp, table.dtype.bitwidth // 8)
        data = builder.gep(whole.data, [arguments[1]])
        populate_array(part, data, [arguments[2]], [size], size, meminfo=None)
        return part._getvalue()

    return (table(table, types.intp, types.intp), generate) if table.is_c_contig else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for `array[index]` to be brought into the cache."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature)
        builder.call(hint, [address, word(0), word(3), word(1)])  # To read, soon, as data.
        return context.get_dummy_value()

    return types.none(array, types.intp), generate
