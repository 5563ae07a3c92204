"""The models of the zoo: narrow, shallow configurations of common architectures."""

from collections.abc import Callable
from dataclasses import dataclass, field

import timm
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from torchvision import models

Sizes = tuple[int, ...]


@dataclass
class Case:
    module: nn.Module
    feed: Callable[[Sizes], dict[str, Tensor]]  # makes the inputs, by name
    sizes: list[Sizes]  # one for each data set; the first is traced
    axes: dict[str, dict[int, str]]  # the dynamic ones, by input
    outputs: list[str] = field(default_factory=lambda: ["output"])


def images(module: nn.Module, side: int, *other_sizes: Sizes) -> Case:
    """With other sizes (batch, height, width), the height and the width are dynamic too."""
    axes = {0: "batch", 2: "height", 3: "width"} if other_sizes else {0: "batch"}
    return Case(
        module,
        lambda sizes: {"input": torch.randn(sizes[0], 3, *sizes[1:])},
        [(2, side, side), *(other_sizes or [(1, side, side)])],
        {"input": axes},
    )


class UNet(nn.Module):
    """`style` is how it goes up, and makes odd sizes meet: "transposed", "bilinear" or "crop"."""

    def __init__(self, style: str) -> None:
        super().__init__()
        self.style = style
        widths = (8, 16, 32)
        self.down = nn.ModuleList(map(self.block, (3, *widths), widths))
        self.up = nn.ModuleList(self.block(3 * width, width) for width in (16, 8))
        self.grow = nn.ModuleList(
            nn.Upsample(scale_factor=2, mode="bilinear", align_corners=width == 32)
            if style == "bilinear"
            else nn.ConvTranspose2d(width, width, 2, stride=2)
            for width in (32, 16)
        )
        self.head = nn.Conv2d(8, 2, 1)

    def block(self, inputs: int, outputs: int) -> nn.Module:
        padding = 0 if self.style == "crop" else 1
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, padding=padding),
            nn.InstanceNorm2d(outputs) if self.style == "crop" else nn.BatchNorm2d(outputs),
            nn.LeakyReLU() if self.style == "crop" else nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, padding=padding),
            nn.ReLU(),
        )

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level, block in enumerate(self.down):
            x = block(functional.max_pool2d(x, 2) if level else x)
            skips.append(x)
        for grow, block, skip in zip(self.grow, self.up, skips[-2::-1], strict=True):
            x = grow(x)
            dy, dx = skip.shape[2] - x.shape[2], skip.shape[3] - x.shape[3]
            if self.style == "crop":
                skip = skip.narrow(2, dy // 2, x.shape[2]).narrow(3, dx // 2, x.shape[3])
            else:
                x = functional.pad(x, [dx // 2, dx - dx // 2, dy // 2, dy - dy // 2])
            x = block(torch.cat([skip, x], 1))
        return self.head(x)


class Denoiser(nn.Module):
    """A diffusion model's parts: group norms, attention over pixels, and nearest upsampling."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Conv2d(3, 16, 3, stride=2, padding=1, padding_mode="reflect")
        self.norm = nn.GroupNorm(4, 16)
        self.attention = nn.MultiheadAttention(16, 2, batch_first=True)
        self.gate = nn.Conv2d(16, 32, 1)
        self.head = nn.Sequential(nn.Conv2d(19, 12, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        h = functional.silu(self.norm(self.down(x)))
        tokens = h.flatten(2).transpose(1, 2)
        h = h + self.attention(tokens, tokens, tokens)[0].transpose(1, 2).reshape(h.shape)
        value, gate = self.gate(h).chunk(2, 1)
        h = functional.interpolate(value * functional.gelu(gate), size=x.shape[2:])
        return self.head(torch.cat([h, x], 1))


class Recurrence(nn.Module):
    """A loop over the sequence, which is cut into a list and stacked again."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.Linear(16, 8)

    def forward(self, x: Tensor) -> Tensor:
        state = torch.zeros(x.size(0), 8)
        states = []
        for step in x.unbind(1):
            state = torch.tanh(self.cell(torch.cat([step, state], 1)))
            states.append(state)
        return torch.stack(states, 1)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(8, 6, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(12, 8, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.gru(self.lstm(x)[0])[0]


def series(module: nn.Module) -> Case:
    def feed(sizes: Sizes) -> dict[str, Tensor]:
        return {"input": torch.randn(*sizes, 8)}

    return Case(module, feed, [(2, 5), (3, 5)], {"input": {0: "batch"}})


def shufflenet() -> Case:
    return images(models.ShuffleNetV2([2, 2, 2], [8, 16, 32, 64, 64], 10), 64)


def convnext() -> Case:
    stage = models.convnext.CNBlockConfig
    return images(models.ConvNeXt([stage(16, 32, 2), stage(32, None, 2)], num_classes=10), 32)


def efficientnet() -> Case:
    stage, fused = models.efficientnet.MBConvConfig, models.efficientnet.FusedMBConvConfig
    stages = [fused(2, 3, 1, 8, 8, 1), stage(4, 3, 2, 8, 16, 2), stage(4, 5, 2, 16, 24, 2)]
    return images(models.EfficientNet(stages, 0.1, num_classes=10), 48)


def mobilenet_v3() -> Case:
    stage = models.mobilenetv3.InvertedResidualConfig
    stages = [
        stage(16, 3, 16, 16, True, "RE", 2, 1, 1.0),
        stage(16, 3, 48, 24, False, "RE", 2, 1, 1.0),
        stage(24, 5, 72, 24, True, "HS", 1, 1, 1.0),
    ]
    return images(models.MobileNetV3(stages, 32, 10), 48, (1, 57, 40))


def regnet() -> Case:
    blocks = models.regnet.BlockParams([1, 2], [16, 32], [8, 8], [1.0, 1.0], [2, 2], 0.25)
    return images(models.RegNet(blocks, 10, 8), 48)


def swin() -> Case:
    return images(models.SwinTransformer([4, 4], 16, [2, 2], [2, 4], [4, 4], num_classes=10), 40)


def from_timm(name: str, **sizes: object) -> Case:
    return images(timm.create_model(name, img_size=32, num_classes=10, **sizes), 32)


class Encoder(nn.Module):
    """Gives a model of transformers its inputs by name, and takes its first output."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


VOCABULARY = 99


def tokens(batch: int, sequence: int, past: int = 0) -> dict[str, Tensor]:
    """The last row of a batch has one masked token."""
    mask = torch.ones(batch, past + sequence, dtype=torch.int64)
    mask[-1, 1:2] = int(batch == 1)
    return {"input_ids": torch.randint(VOCABULARY, (batch, sequence)), "attention_mask": mask}


def text(model: nn.Module) -> Case:
    axes = {name: {0: "batch", 1: "sequence"} for name in ("input_ids", "attention_mask")}
    return Case(Encoder(model, list(axes)), lambda sizes: tokens(*sizes), [(2, 7), (1, 19)], axes)


def narrow_config(kind: str, **more: int) -> transformers.PretrainedConfig:
    return transformers.AutoConfig.for_model(
        kind,
        vocab_size=VOCABULARY,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=64,
        **more,
    )


def bert(kind: str) -> Case:
    return text(transformers.AutoModel.from_config(narrow_config(kind, hidden_dim=64)))


def t5() -> Case:
    config = transformers.T5Config(
        vocab_size=VOCABULARY, d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4
    )
    return text(transformers.T5EncoderModel(config))


def whisper() -> Case:
    config = transformers.WhisperConfig(
        num_mel_bins=8,
        d_model=24,
        encoder_layers=2,
        decoder_layers=1,
        encoder_ffn_dim=48,
        max_source_positions=20,
    )
    return Case(
        Encoder(transformers.WhisperModel(config).encoder, ["input_features"]),
        lambda sizes: {"input_features": torch.randn(*sizes, 8, 40)},
        [(2,), (1,)],
        {"input_features": {0: "batch"}},
    )


def segformer() -> Case:
    config = transformers.SegformerConfig(
        num_encoder_blocks=2,
        depths=[1, 1],
        sr_ratios=[2, 1],
        hidden_sizes=[8, 16],
        num_attention_heads=[1, 2],
        decoder_hidden_size=16,
    )
    model = transformers.SegformerForSemanticSegmentation(config)
    return images(Encoder(model, ["pixel_values"]), 32)


class Decoder(nn.Module):
    """A language model whose key/value cache is a flat list of inputs and of outputs."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> list[Tensor]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(
            input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache
        ).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]


def decoder(kind: str, cached_heads: int) -> Case:
    config = narrow_config(
        kind,
        num_key_value_heads=cached_heads,
        head_dim=8,
        max_position_embeddings=128,
        tie_word_embeddings=False,
    )
    parts = [f"{layer}.{part}" for layer in range(2) for part in ("key", "value")]

    def feed(sizes: Sizes) -> dict[str, Tensor]:
        batch, sequence, past = sizes
        return {
            **tokens(batch, sequence, past),
            "position_ids": torch.arange(past, past + sequence).repeat(batch, 1),
            **{f"past.{part}": torch.randn(batch, cached_heads, past, 8) for part in parts},
        }

    axes = {
        "input_ids": {0: "batch", 1: "sequence"},
        "attention_mask": {0: "batch", 1: "past + sequence"},
        "position_ids": {0: "batch", 1: "sequence"},
        **{f"past.{part}": {0: "batch", 2: "past"} for part in parts},
    }
    return Case(
        Decoder(transformers.AutoModelForCausalLM.from_config(config)),
        feed,
        [(2, 3, 5), (1, 6, 0), (1, 1, 9)],
        axes,
        ["logits", *(f"present.{part}" for part in parts)],
    )


VIT = {"patch_size": 8, "embed_dim": 24, "depth": 2}

# Each with its opsets for the TorchScript exporter.
MODELS: dict[str, tuple[Callable[[], Case], Sizes]] = {
    "gpt2_kv": (lambda: decoder("gpt2", 4), (14, 17)),
    "llama_kv": (lambda: decoder("llama", 2), (14, 20)),
    "densenet": (lambda: images(models.DenseNet(8, (3, 3), 16, 2, num_classes=10), 48), (7, 17)),
    "shufflenet": (shufflenet, (11, 17)),
    "unet_transposed": (lambda: images(UNet("transposed"), 34, (1, 45, 27)), (11, 18)),
    "unet_bilinear": (lambda: images(UNet("bilinear"), 34, (1, 45, 27)), (13, 19)),
    "unet_crop": (lambda: images(UNet("crop"), 61), (10, 17)),
    "convnext": (convnext, (9, 20)),
    "vit": (lambda: from_timm("vit_tiny_patch16_224", **VIT), (14, 17)),
    "bert": (lambda: bert("bert"), (14, 17)),
    "swin": (swin, (13, 17)),
    "t5_encoder": (t5, (14, 18)),
    "squeezenet": (lambda: images(models.SqueezeNet("1_1", 10), 48, (1, 61, 50)), (10, 17)),
    "efficientnet": (efficientnet, (8, 16)),
    "mobilenet_v3": (mobilenet_v3, (9, 14)),
    "regnet": (regnet, (12, 15)),
    "deit": (lambda: from_timm("deit_tiny_distilled_patch16_224", **VIT), (15,)),
    "distilbert": (lambda: bert("distilbert"), (16,)),
    "roberta": (lambda: bert("roberta"), (17,)),
    "whisper_encoder": (whisper, (14, 17)),
    "denoiser": (lambda: images(Denoiser(), 12), (13, 18)),
    "recurrence": (lambda: series(Recurrence()), (13, 17)),
    "lstm_gru": (lambda: series(Recurrent()), (14,)),
    "qwen3_kv": (lambda: decoder("qwen3", 1), (17,)),
    "gpt_neox_kv": (lambda: decoder("gpt_neox", 4), (18,)),
    "mpnet": (lambda: bert("mpnet"), (14,)),
    "deberta": (lambda: bert("deberta-v2"), (17,)),
    "clip_text": (lambda: bert("clip_text_model"), (17,)),
    "segformer": (segformer, (14,)),
}
