"""Graphs of any number of operators, in the DSL or as ONNX, and files that pass the limits."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

WIDTH = 64


@dataclass
class Node:
    result: str
    op: str
    operands: tuple[str, ...]
    attributes: dict[str, int | list[int]]


@dataclass
class Graph:
    """Its input is x : f32[8, WIDTH], and its output the last node's result."""

    nodes: list[Node] = field(default_factory=list)
    weights: dict[str, list[int]] = field(default_factory=dict)

    def add(self, op: str, *operands: str, **attributes: int | list[int]) -> str:
        self.nodes.append(Node(f"t{len(self.nodes)}", op, operands, attributes))
        return self.nodes[-1].result

    def weight(self, *shape: int) -> str:
        name = f"w{len(self.weights)}"
        self.weights[name] = list(shape)
        return name


def chain(g: Graph, count: int) -> None:
    last = "x"
    for i in range(count):
        last = g.add(("Relu", "Softmax", "Neg", "Tanh")[i % 4], last)


def residual(g: Graph, count: int) -> None:
    last, up, down = "x", g.weight(WIDTH, 4 * WIDTH), g.weight(4 * WIDTH, WIDTH)
    for _ in range(count // 5):
        hidden = g.add("Relu", g.add("MatMul", g.add("Softmax", last), up))
        last = g.add("Add", g.add("MatMul", hidden, down), last)


def fan(g: Graph, count: int) -> None:
    """One tensor has all the readers, and one operator all the operands."""
    g.add("Sum", *[g.add("Softmax", "x") for _ in range(count - 1)])


def stack(g: Graph, count: int) -> None:
    """As an unrolled recurrence ends: one concat joins every step's result."""
    steps = ["x"]
    for _ in range(count - 1):
        steps.append(g.add("Softmax", steps[-1]))
    g.add("Concat", *steps, axis=0)


def dag(g: Graph, count: int) -> None:
    """Operands are recent, but one in ten comes from anywhere. Sizes vary."""
    dice = random.Random(1)
    values = ["x"]
    unread: dict[str, bool] = {}
    while len(g.nodes) + len(unread) < count:
        near = dice.choice(values[-30:])
        other = dice.choice(values if dice.random() < 0.1 else values[-30:])
        wide = g.add("Concat", near, *[other] * dice.randint(1, 4), axis=0)
        narrow = g.add("ReduceMax", g.add("Softmax", wide), axes=[0])
        values.append(g.add("Add", narrow, near))
        unread[values[-1]] = True
        unread.pop(near, None)
        unread.pop(other, None)
    last = "x"
    for value in unread:
        last = g.add("Add", last, value)


def weights(g: Graph, count: int) -> None:
    last = "x"
    for _ in range(count // 2):
        last = g.add("Add", g.add("MatMul", last, g.weight(WIDTH, WIDTH)), g.weight(WIDTH))


def concats(g: Graph, count: int) -> None:
    """DenseNet's blocks: each layer reads all those before it, joined."""
    last, layers = "x", 10
    matrices = [g.weight(WIDTH * (i + 1), WIDTH) for i in range(layers)]
    for _ in range(count // (2 * layers)):
        parts = [last]
        for matrix in matrices:
            parts.append(last := g.add("MatMul", g.add("Concat", *parts, axis=1), matrix))


def views(g: Graph, count: int) -> None:
    last = g.add("Relu", "x")
    for _ in range(count // 4):
        turned = g.add("Transpose", g.add("Reshape", last, shape=[8, 8, 8]), perm=[1, 0, 2])
        last = g.add("Flatten", g.add("Transpose", turned, perm=[1, 0, 2]))
    g.add("Relu", last)


def training(g: Graph, count: int) -> None:
    """The second half reads the results of the first, in reverse."""
    kept = ["x"]
    for _ in range(count // 2):
        kept.append(g.add("Softmax", kept[-1]))
    last = kept.pop()
    while kept:
        last = g.add("Mul", last, kept.pop())


def shapes(g: Graph, count: int) -> None:
    """As exporters write them: shapes are computed, and so folded."""
    last = "x"
    for _ in range(count // 4):
        last = g.add("Softmax", g.add("Reshape", last, g.add("Abs", g.add("Shape", last))))


KINDS: dict[str, Callable[[Graph, int], None]] = {
    kind.__name__: kind
    for kind in (chain, residual, fan, stack, dag, weights, concats, views, training, shapes)
}


def as_dsl(g: Graph) -> bytes:
    lines = [f"input x : f32[8, {WIDTH}]"]
    lines += [f"weight {name} : f32{shape}" for name, shape in g.weights.items()]
    for node in g.nodes:
        arguments = [*node.operands, *(f"{k}={v}" for k, v in node.attributes.items())]
        lines.append(f"{node.result} = {node.op}({', '.join(arguments)})")
    return "\n".join([*lines, f"output {g.nodes[-1].result}\n"]).encode()


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    """Each field has its number in onnx.proto."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
        else:
            payload = value.encode() if isinstance(value, str) else value
            parts += [varint(number << 3 | 2), varint(len(payload)), payload]
    return b"".join(parts)


def onnx_node(node: Node) -> bytes:
    attributes = [
        message((1, name), (20, 2), (3, value))
        if isinstance(value, int)
        else message((1, name), (20, 7), *((8, item) for item in value))
        for name, value in node.attributes.items()
    ]
    operands = [(1, operand) for operand in node.operands]
    return message(*operands, (2, node.result), (4, node.op), *((5, a) for a in attributes))


def onnx_model(parts: bytes, output: str, *functions: bytes) -> bytes:
    declared = message((1, 1), (2, message((1, message((1, 8))), (1, message((1, WIDTH))))))
    ports = message(
        (11, message((1, "x"), (2, message((1, declared))))), (12, message((1, output)))
    )
    opset = message((2, 17))
    return message((1, 8), (7, parts + ports), (8, opset), *((25, f) for f in functions))


def as_onnx(g: Graph) -> bytes:
    """The weights' data is external, and planning does not miss it."""
    external: list[tuple[int, int | bytes]] = [
        (13, message((1, "location"), (2, "weights.data"))),
        (14, 1),
    ]
    parts = message(
        *((1, onnx_node(node)) for node in g.nodes),
        *(
            (5, message(*((1, dim) for dim in shape), (2, 1), (8, name), *external))
            for name, shape in g.weights.items()
        ),
    )
    return onnx_model(parts, g.nodes[-1].result)


def call(result: str, op: str, *operands: str) -> bytes:
    return onnx_node(Node(result, op, operands, {}))


def doubling_functions() -> bytes:
    """Each calls the one before it twice."""
    functions = []
    for i in range(1, 41):
        op = f"F{i - 1}" if i > 1 else "Neg"
        body = ((7, call("b", op, "a")), (7, call("c", op, "b")))
        functions.append(message((1, f"F{i}"), (4, "a"), (5, "c"), *body))
    return onnx_model(message((1, call("y", "F40", "x"))), "y", *functions)


def long_loop(op: str, result: str) -> bytes:
    body = message(
        (1, call(result, op, "a")),
        *((11, message((1, name))) for name in ("i", "go", "a")),
        *((12, message((1, name))) for name in ("go", result)),
    )
    loop = call("y", "Loop", "n", "", "x") + message((5, message((1, "body"), (20, 5), (6, body))))
    return onnx_model(message((1, loop), (5, message((2, 7), (7, 1 << 60), (8, "n")))), "y")


def lines(first: str, pattern: str, count: int) -> bytes:
    return "\n".join([first, *(pattern.format(i) for i in range(count))]).encode()


OVERSIZED: dict[str, Callable[[], bytes]] = {
    "A million open brackets": lambda: b"y = " + b"(" * 1_000_000,
    "A tensor of 2^80 elements": lambda: b"input x : u8[1TiB, 1TiB]",
    "A shape from a 1 TiB constant": lambda: b"weight w : u8[1TiB] = 1\ny = non_zero(w)",
    "1,000 shapes, each from a sum of 8 Mi elements": lambda: lines(
        "weight w : i64[8MiB] = 0", "y{} = range(0, reduce_sum(w, keepdims=0), 1)", 1000
    ),
    "1,000 LSTMs of 8,192 steps": lambda: lines(
        "input x : f32[8192, 1, 1]\nweight w : f32[1, 4, 1]", "y{} = lstm(x, w, w)", 1000
    ),
    "Functions that expand to 2^40 nodes": doubling_functions,
    "A loop of 2^60 iterations": lambda: long_loop("Neg", "b"),
    "The same, of a transpose with a name of 64 KiB": lambda: long_loop("Transpose", "b" * 65536),
}
