"""Writes one model of the zoo, by one of PyTorch's exporters, with its test data."""

import contextlib
import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime
import torch
from zoo_models import MODELS, Case


@dataclass
class Variant:
    model: str
    # "op" is TorchScript, and "functions" is that with a function for each kind of module;
    # "dynamo" optimises, and "dynamo_raw" does not.
    exporter: str
    opset: int


def variants() -> dict[str, Variant]:
    """Return them by name, with the quicker exporter first."""
    found = {}
    for model, (_, opsets) in MODELS.items():
        for opset in opsets:
            found[f"{model}_op{opset}"] = Variant(model, "op", opset)
    for model in ("convnext", "vit"):
        found[f"{model}_functions17"] = Variant(model, "functions", 17)
    for exporter in ("dynamo", "dynamo_raw"):
        for index, model in enumerate(MODELS):
            opset = (18, 20, 21)[(index + len(exporter)) % 3]
            found[f"{model}_{exporter}{opset}"] = Variant(model, exporter, opset)
    return found


def randomize(case: Case) -> None:
    """Give every parameter values that matter, and batch norms the statistics of their input."""
    for name, value in case.module.named_parameters():
        if not name.endswith(("weight", "gamma", "layer_scale")):
            value.normal_(0, 0.2)
        elif value.squeeze().dim() < 2:
            value.uniform_(0.5, 1.5)
        else:
            value.normal_(0, value[0].numel() ** -0.5)
    case.module.eval()
    norms = [part for part in case.module.modules() if hasattr(part, "running_var")]
    for norm in norms:
        norm.momentum = 0.5
        norm.train()
    for _ in range(4 if norms else 0):
        case.module(*case.feed(case.sizes[0]).values())
    case.module.eval()


def export(case: Case, variant: Variant, path: Path) -> None:
    feed = case.feed(case.sizes[0])
    common = {"input_names": list(feed), "opset_version": variant.opset}
    inputs = tuple(feed.values())
    if not variant.exporter.startswith("dynamo"):
        torch.onnx.export(
            case.module,
            inputs,
            path,
            dynamo=False,
            output_names=case.outputs,
            dynamic_axes=case.axes,
            export_modules_as_functions=variant.exporter == "functions",
            **common,
        )
        return
    torch.onnx.export(
        Flat(case.module).eval(),
        inputs,
        path,
        dynamo=True,
        optimize=variant.exporter == "dynamo",
        output_names=case.outputs,
        dynamic_shapes=(tuple(case.axes.get(name) for name in feed),) if case.axes else None,
        verbose=False,
        **common,
    )


class Flat(torch.nn.Module):
    """Gives every model the same signature, which dynamic_shapes must mirror."""

    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, *inputs: torch.Tensor) -> object:
        return self.inner(*inputs)


def write_data(case: Case, folder: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    for index, sizes in enumerate(case.sizes):
        feed = case.feed(sizes)
        inputs = {port.name: feed[port.name].numpy() for port in session.get_inputs()}
        outputs = session.run(None, inputs)
        data = folder / f"test_data_set_{index}"
        data.mkdir(exist_ok=True)
        for stem, arrays in (("input", inputs.values()), ("output", outputs)):
            for position, array in enumerate(arrays):
                onnx.save_tensor(
                    onnx.numpy_helper.from_array(array), data / f"{stem}_{position}.pb"
                )


def write(variant: Variant, folder: Path) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.backends.mha.set_fastpath_enabled(False)  # The exporters lack its operator.
    quiet = io.StringIO()
    with torch.no_grad(), warnings.catch_warnings(), contextlib.redirect_stderr(quiet):
        warnings.simplefilter("ignore")
        case = MODELS[variant.model][0]()
        randomize(case)
        export(case, variant, folder / "model.onnx")
        write_data(case, folder)
